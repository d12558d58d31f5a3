import struct

import numpy as np
import pytest
from PIL import Image

from conformance.errors import InputError
from conformance.frameworks.darknet import images, parse_network
from conformance.jobs.model.inputs import read_input
from conformance.judge.measure import wrong_elements
from conformance.spec import Call

PIXELS = np.random.default_rng(0).integers(0, 256, (3, 7, 3), np.uint8)


def network(dialect="alexeyab", height=3, width=7, channels=3, extra=""):
    cfg = f"[net]\nchannels={channels}\nheight={height}\nwidth={width}\n{extra}\n[upsample]\n"
    return parse_network(cfg, dialect)


def saved(tmp_path, pixels=PIXELS, **options):
    Image.fromarray(pixels).save(tmp_path / "image.png", **options)
    return tmp_path / "image.png"


def planes(pixels):
    return pixels.transpose(2, 0, 1)[None] / np.float32(255)


@pytest.mark.parametrize(
    ("dialect", "extra", "op"),
    [
        ("pjreddie", "", "letterbox_image"),
        ("alexeyab", "", "resize_image"),
        ("alexeyab", "letter_box=1", "letterbox_image"),
    ],
)
@pytest.mark.parametrize(("height", "width"), [(12, 10), (2, 9), (5, 1)])
def test_each_detector_fits_the_image_its_own_way(tmp_path, dialect, extra, op, height, width):
    x = read_input(saved(tmp_path), network(dialect, height, width, extra=extra))
    expected = Call(op, (planes(PIXELS),), {"height": height, "width": width}).expect()["output"]
    assert (x.dtype, x.shape) == (np.float32, (1, 3, height, width))
    assert not wrong_elements(x, expected).any()


def test_the_last_row_is_black_where_darknets_is(tmp_path):
    assert read_input(saved(tmp_path), network(height=42))[0, :, -1].max() < 1e-6
    np.testing.assert_array_equal(
        read_input(saved(tmp_path), network(height=41))[0, :, -1], planes(PIXELS)[0, :, -1]
    )


def test_alpha_is_dropped_and_grey_repeated(tmp_path):
    grey = PIXELS[..., :1]
    for pixels, colours in [
        (np.dstack([PIXELS, grey]), PIXELS),
        (grey[..., 0], grey.repeat(3, 2)),
        (grey[..., 0].astype(np.uint16) * 256 + 200, grey.repeat(3, 2)),
    ]:
        np.testing.assert_array_equal(read_input(saved(tmp_path, pixels), network()), planes(colours))
    np.testing.assert_array_equal(
        read_input(saved(tmp_path, grey[..., 0]), network(channels=1)), planes(grey)
    )


@pytest.mark.parametrize("options", [{}, {"rle": True}, {"orientation": 1}])
def test_a_tga_is_read(tmp_path, options):
    x = read_input(saved(tmp_path, format="TGA", **options), network())
    np.testing.assert_array_equal(x, planes(PIXELS))


def test_a_psd_is_read(tmp_path):
    header = struct.pack(">4sH6xHIIHH14x", b"8BPS", 1, 3, 3, 7, 8, 3)
    (tmp_path / "a.psd").write_bytes(header + PIXELS.transpose(2, 0, 1).tobytes())
    np.testing.assert_array_equal(read_input(tmp_path / "a.psd", network()), planes(PIXELS))


@pytest.mark.parametrize("kind", ["TIFF", "PPM"])
def test_floats_from_0_to_1_are_taken_as_they_are(tmp_path, kind):
    grey = np.linspace(0, 1, 21, dtype=np.float32).reshape(3, 7)
    x = read_input(saved(tmp_path, grey, format=kind), network())
    np.testing.assert_array_equal(x, np.broadcast_to(grey, (1, 3, 3, 7)))


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (np.float32(200), "floats from 200 to 200"),
        (np.float32(-0.5), "floats from -0.5"),
        (np.float32("nan"), "floats from nan"),
        (np.int32(200), "32-bit integers"),
        (np.uint16(200), "zero in every pixel"),
    ],
)
def test_pixels_without_a_known_white_are_refused(tmp_path, value, cause):
    with pytest.raises(InputError, match=rf"image\.png: .*{cause}.*\.npy"):
        read_input(saved(tmp_path, np.full((3, 7), value), format="TIFF"), network())


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "PA", "RGBA", "RGBX", "CMYK", "YCbCr", "LAB"])
def test_white_is_white_in_every_mode(tmp_path, mode, channels):
    white = Image.new("RGB", (7, 3), "white")
    image = white.convert("P").convert(mode) if mode == "PA" else white.convert(mode)
    image.save(tmp_path / "a.tiff", compression="tiff_lzw")
    assert read_input(tmp_path / "a.tiff", network(channels=channels)).min() > 0.98


def test_a_photo_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    x = read_input(saved(tmp_path, exif=exif), network(height=7, width=3))
    np.testing.assert_array_equal(x, planes(np.rot90(PIXELS, -1)))


def test_bad_files_are_refused_with_the_cause(tmp_path, monkeypatch):
    path = saved(tmp_path)
    with pytest.raises(InputError, match="1 or 3 channels"):
        read_input(path, network(channels=5))
    with monkeypatch.context() as patch, pytest.raises(InputError, match="limit of 20 pixels"):
        patch.setattr(images, "MAX_PIXELS", 20)
        read_input(path, network())
    for content, cause in [
        (path.read_bytes()[:70], "damaged"),
        (b"", "not an image"),
        (b"[net]\n", "not an image"),
        (b"P6\n90000 90000\n255\n", "larger than the limit"),
    ]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=cause):
            read_input(path, network())
