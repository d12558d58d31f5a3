"""At production sizes, right kernels pass and wrong ones fail, whatever their type."""

from functools import partial

import pytest

from conformance import ConformanceWarning, assert_conforms

torch = pytest.importorskip("torch")
kernels = pytest.importorskip("torch_kernels")
F = torch.nn.functional

pytestmark = pytest.mark.filterwarnings("error::conformance.ConformanceWarning")
in_every_type = pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)

ROWS = {
    "outliers": lambda x: x * torch.where(torch.rand_like(x) < 0.002, 200, 1),
    "shifted": lambda x: x + 10,
    "rising": lambda x: x + torch.linspace(-8, 8, x.shape[-1]),
    "half constant": lambda x: torch.where(torch.arange(x.shape[-1]) % 2 == 0, 0.7, x),
    "one far above": lambda x: x / 10 + 17 * (torch.arange(x.shape[-1]) == 0),
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def refused(*arguments, cause=None, **options):
    """The search for a cause takes most of the time, so it is left out unless one is expected."""
    with (
        pytest.MonkeyPatch.context() as patch,
        pytest.raises(AssertionError, match=cause or "does not conform"),
    ):
        if not cause:
            patch.setattr(
                "conformance.judge.causes.diagnose.diagnose", lambda answers, *_, **__: [{} for _ in answers]
            )
        assert_conforms(*arguments, **options)


@in_every_type
@pytest.mark.parametrize("rows", ROWS)
def test_layer_norm_admits_each_variance(rows, dtype):
    x, (weight, bias) = ROWS[rows](torch.randn(4, 4096)).to(dtype), torch.randn(2, 4096).to(dtype)
    ways = [
        partial(kernels.layer_norm, moments=one)
        for one in (kernels.two_pass, kernels.one_pass, kernels.welford)
    ]
    for kernel in (*ways, kernels.folded_layer_norm, kernels.stepwise_layer_norm):
        assert_conforms(F.layer_norm, kernel(x, weight, bias), x, [4096], weight, bias)
    assert_conforms(F.rms_norm, kernels.llama_rms_norm(x, weight), x, [4096], weight, 1e-6)
    refused(F.layer_norm, F.layer_norm(x, [4096], weight, bias) * 1.01, x, [4096], weight, bias)


def test_a_wide_norm_shows_small_mistakes():
    x = torch.randn(8, 4096)
    centred = x - x.mean(-1, keepdim=True)
    refused(F.layer_norm, centred / (x.var(-1, keepdim=True) + 1e-5).sqrt(), x, [4096], cause="n-less-one")
    refused(F.layer_norm, F.layer_norm(x / 50, [4096], eps=1e-6), x / 50, [4096])
    far = x + 3000
    assert_conforms(F.layer_norm, kernels.layer_norm(far, 1, 0, kernels.welford), far, [4096])
    refused(F.layer_norm, kernels.layer_norm(far, 1, 0, kernels.one_pass), far, [4096])


def test_squares_in_float16_overflow():
    x = ROWS["outliers"](torch.randn(8, 4096)).half()
    refused(F.rms_norm, x * torch.rsqrt((x * x).mean(-1, keepdim=True) + 1e-6), x, [4096], eps=1e-6)


@in_every_type
@pytest.mark.parametrize("rows", ROWS)
def test_softmax_admits_each_order(rows, dtype):
    x = ROWS[rows](torch.randn(4, 4096)).to(dtype)
    ways = (
        kernels.online_softmax,
        kernels.base_two_softmax,
        kernels.stepwise_softmax,
        kernels.softmax_by_logarithm,
    )
    for kernel in ways:
        assert_conforms(F.softmax, kernel(x), x, -1)
    assert_conforms(F.log_softmax, x - x.logsumexp(-1, keepdim=True), x, -1)
    refused(F.softmax, x.softmax(-1) * 1.03, x, -1)


@in_every_type
def test_attention_over_2000_tokens(dtype):
    q, k, v = torch.randn(3, 1, 1, 2000, 64).to(dtype)
    assert_conforms(
        F.scaled_dot_product_attention,
        kernels.flash_attention(q, k, v, is_causal=True),
        q,
        k,
        v,
        is_causal=True,
    )
    q = q[:, :, :64]
    for fault in ("drops the tail", "pads the tail with zeros", "forgets to rescale"):
        refused(F.scaled_dot_product_attention, kernels.flash_attention(q, k, v, fault=fault), q, k, v)


@in_every_type
@pytest.mark.parametrize("sharpness", [1, 8])
@pytest.mark.parametrize("mask", ["lowest", "infinite", "boolean"])
def test_attention_admits_each_algorithm(mask, sharpness, dtype):
    q, k, v = torch.randn(3, 1, 2, 150, 32).to(dtype)
    q, sees = q * sharpness, (torch.arange(150) >= 70)[None]
    hidden = torch.tensor(torch.finfo(dtype).min if mask == "lowest" else -torch.inf, dtype=dtype)
    mask = sees if mask == "boolean" else torch.where(sees, 0, hidden)
    scaled_first = partial(kernels.flash_attention, scales_query=True)
    for kernel in (
        kernels.flash_attention,
        scaled_first,
        kernels.eager_attention,
        kernels.stepwise_attention,
    ):
        assert_conforms(F.scaled_dot_product_attention, kernel(q, k, v, mask), q, k, v, mask)
    refused(F.scaled_dot_product_attention, kernels.flash_attention(q, k, v, sees.roll(-1)), q, k, v, mask)


@in_every_type
def test_activations_admit_their_usual_formulas(dtype):
    x = (torch.randn(4000) * torch.tensor([0.02, 1, 1, 4]).repeat(1000)).to(dtype)
    for function, options, formula in kernels.STEPWISE_ACTIVATIONS:
        assert_conforms(function, formula(x), x, **options)
        refused(function, formula(x) * 1.02, x, **options)


@in_every_type
def test_interpolation_needs_float32_coordinates(dtype):
    x = torch.randn(1, 1, 20, 1283).to(dtype)
    assert_conforms(F.interpolate, kernels.lerped(x, (33, 700)), x, (33, 700), mode="bilinear")
    grid = F.affine_grid(torch.eye(2, 3)[None], [1, 1, 33, 700], align_corners=False)
    sampled = F.grid_sample(x.float(), grid.half().float(), padding_mode="border", align_corners=False)
    refused(F.interpolate, sampled.to(dtype), x, (33, 700), mode="bilinear")


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_a_16_bit_accumulator_fails(dtype):
    a, b = torch.randn(16, 1024).to(dtype), torch.randn(1024, 16).to(dtype)
    assert_conforms(
        torch.matmul,
        sum(one.float() @ other.float() for one, other in zip(a.split(32, 1), b.split(32), strict=True)).to(
            dtype
        ),
        a,
        b,
    )
    refused(torch.matmul, sum(a[:, [k]] * b[k] for k in range(1024)), a, b)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_a_wider_output_is_held_to_its_digits(dtype):
    x, weight = torch.randn(16, 64).to(dtype), torch.randn(32, 64).to(dtype)
    wide = F.linear(x.float(), weight.float())
    assert_conforms(F.linear, wide, x, weight)
    refused(F.linear, wide * 1.0005, x, weight)
    assert_conforms(F.linear, F.linear(x, weight).float(), x, weight)
    with pytest.warns(ConformanceWarning, match="its precision"):
        assert_conforms(F.silu, x.float() * x.sigmoid(), x)
    refused(F.silu, x.float() * x.sigmoid(), x, strict=True)
