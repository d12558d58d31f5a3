"""Every section and key that each darknet's parser reads."""

_LAYER = "onlyforward stopbackward dontload dontloadscales learning_rate"
_YOLO = "classes num mask max jitter ignore_thresh truth_thresh random map anchors"
_FORK_YOLO = """max_delta counters_per_class label_smooth_eps scale_x_y objectness_smooth iou_normalizer
    obj_normalizer cls_normalizer delta_normalizer iou_loss iou_thresh_kind beta_nms nms_kind resize
    iou_thresh"""
_RECURRENT_CONVOLUTION = "size stride dilation pad padding output groups xnor"

_BOTH = {
    "net": """batch learning_rate momentum decay subdivisions time_steps adam B1 B2 eps height width channels
        inputs max_crop min_crop angle aspect saturation exposure hue policy burn_in power step scale steps
        scales gamma max_batches""",
    "activation": "activation",
    "avgpool": "",
    "batchnorm": "",
    "connected": "output activation batch_normalize",
    "convolutional": """filters size stride pad padding groups activation batch_normalize binary xnor flipped
        dot""",
    "cost": "type scale ratio",
    "crnn": "activation batch_normalize shortcut",
    "crop": "crop_height crop_width flip angle saturation exposure noadjust shift",
    "detection": """coords classes rescore num side softmax sqrt max coord_scale forced object_scale
        noobject_scale class_scale jitter random reorg""",
    "dropout": "probability",
    "gru": "output batch_normalize",
    "local": "filters size stride pad activation",
    "lstm": "output batch_normalize",
    "maxpool": "stride size padding",
    "normalization": "alpha beta kappa size",
    "region": """coords classes num log sqrt softmax max jitter rescore thresh classfix absolute random
        coord_scale object_scale noobject_scale mask_scale class_scale bias_match tree map anchors""",
    "reorg": "stride reverse",
    "rnn": "output activation batch_normalize shortcut",
    "route": "layers",
    "shortcut": "from activation",
    "softmax": "groups temperature tree spatial noloss",
    "upsample": "stride scale",
    "yolo": _YOLO,
}

_PJREDDIE_LAYER = "truth dontsave numload smooth"
_PJREDDIE = {
    "net": "notruth random max_ratio min_ratio center clip",
    "cost": "noobj thresh",
    "crnn": "output_filters hidden_filters",
    "deconvolutional": "filters size stride activation batch_normalize pad padding",
    "gru": "tanh",
    "iseg": "classes ids",
    "l2norm": "",
    "logistic": "",
    "region": "background",
    "reorg": "flatten extra",
    "shortcut": "alpha beta",
}

_ALEXEYAB_LAYER = "clip dont_update burnin_update train_only_bn"
_ALEXEYAB = {
    "net": """learning_rate_min sgdr_cycle sgdr_mult track augment_speed sequential_subdivisions try_fix_nan
        weights_reject_freq equidistant_point badlabels_rejection_percentage num_sigmas_reject_badlabels
        ema_alpha use_cuda_graph loss_scale dynamic_minibatch optimized_memory workspace_size_limit_MB flip
        blur gaussian_noise mixup cutmix mosaic letter_box mosaic_bound contrastive contrastive_jit_flip
        contrastive_color unsupervised label_smooth_eps resize_step attention adversarial_lr max_chart_loss
        seq_scales show_receptive_field""",
    "contrastive": "classes yolo_layer temperature cls_normalizer max_delta contrastive_neg_max",
    "conv_lstm": f"""{_RECURRENT_CONVOLUTION} activation batch_normalize peephole bottleneck state_constrain
        shortcut lstm_activation time_normalizer""",
    "convolutional": """stride_x stride_y dilation antialiasing assisted_excitation share_index cbn bin_output
        sway rotate stretch stretch_sway angle grad_centr reverse coordconv stream wait_stream""",
    "crnn": f"{_RECURRENT_CONVOLUTION} hidden",
    "detection": "resize",
    "dropout": "dropblock dropblock_size_rel dropblock_size_abs",
    "empty": "",
    "Gaussian_yolo": f"{_YOLO} {_FORK_YOLO} uc_normalizer yolo_point",
    "history": "history_size",
    "implicit": "mean std filters atoms",
    "local_avgpool": "stride stride_x stride_y size padding",
    "maxpool": "stride_x stride_y maxpool_depth out_channels antialiasing maxpool_zero_nonmax",
    "region": "focal_loss resize",
    "reorg3d": "stride reverse",
    "rnn": "hidden logistic",
    "route": "groups group_id stream wait_stream",
    "sam": "from activation",
    "scale_channels": "from scale_wh activation",
    "shortcut": "weights_type weights_normalization",
    "yolo": f"""{_FORK_YOLO} show_details new_coords focal_loss track_history_size sim_thresh dets_for_track
        dets_for_show track_ciou_norm embedding_layer""",
}


def _merge(own: dict[str, str], in_every_layer: str) -> dict[str, frozenset[str]]:
    keys = {}
    for section in _BOTH | own:
        common = "" if section == "net" else f"{_LAYER} {in_every_layer}"
        keys[section] = frozenset(f"{_BOTH.get(section, '')} {own.get(section, '')} {common}".split())
    return keys


PJREDDIE_KEYS = _merge(_PJREDDIE, _PJREDDIE_LAYER)
ALEXEYAB_KEYS = _merge(_ALEXEYAB, _ALEXEYAB_LAYER)

_HANK_AI_LACKS = (
    "activation batchnorm conv_lstm crop detection empty gru history implicit local normalization reorg"
)
HANK_AI_KEYS = {
    section: keys - {"max_crop", "min_crop", "unsupervised", "show_details"}
    for section, keys in ALEXEYAB_KEYS.items()
    if section not in _HANK_AI_LACKS.split()
}
