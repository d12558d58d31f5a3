"""Ways to damage an input. Most keep its structure, so that it gets past the first check."""

import io
import math
import re
import zipfile

import numpy as np

WHOLE = [0, 1, 1, 2, 2, 3, 4, 5, 7, 9, 33, -1, -2, -3, 4096, 1 << 24, (1 << 31) - 1, 1 << 32, 1 << 63, 10**30]
REAL = [0.0, -0.0, -1.0, 0.5, 1.0, 2.5, 1e-45, 1e-320, 3e38, -1e39, 1e308, math.nan, math.inf, -math.inf]
TEXT = ["", " ", "é", "\0", "\x1b[2J", "=1+1", "../x", "a b", "(", "not", "[", "default", "9" * 5000]
_DESCRIPTIONS = ["<f2", ">f4", "<f8", "<f16", "<c8", "|u1", "|O", "<U3", "|V0", "f4,f4", "(2,)f4", "x", 4]


def odd_value(random, like=None):
    """Mostly of the same type as `like`."""
    if like is None or random.random() < 0.05:
        like = random.choice([True, 1, 1, 1.0, "", [1, 2], {}])
    if isinstance(like, bool):
        return not like
    if isinstance(like, list | tuple):
        return _odd_list(random, list(like))
    if isinstance(like, dict):
        return changed_tree(random, like)
    return random.choice(WHOLE if isinstance(like, int) else REAL if isinstance(like, float) else TEXT)


def _odd_list(random, items):
    if not items or random.random() < 0.2:
        return random.choice([[], items[1:], items[::-1], [*items, 1], items * 3, [1] * 70])
    place = random.randrange(len(items))
    return [*items[:place], odd_value(random, items[place]), *items[place + 1 :]]


def changed_tree(random, table):
    """A JSON object or TOML table with one value changed, or one key dropped."""
    if not table:
        return {"x": 1}
    key = random.choice(sorted(table))
    if random.random() < 0.1:
        return {name: value for name, value in table.items() if name != key}
    return table | {key: odd_value(random, table[key])}


def changed_bytes(random, content):
    # Headers come first, and a zip file's directory last.
    near = min(int(random.expovariate(1 / 60)), len(content))
    place = random.choice([near, len(content) - near, random.randint(0, len(content))])
    head, tail = content[:place], content[place:]
    width = random.choice([1, 1, 2, 4, 8])
    filler = random.choice([random.randbytes(width), b"\xff" * width, bytes(width)])
    overwritten = head + filler + tail[width:]
    return random.choice(
        [overwritten] * 4 + [head, head + tail[width:], head + filler + tail, content + tail]
    )


def changed_cfg(random, text, keys):
    """`keys` has the keys of each section."""
    lines = text.splitlines()
    place = random.randrange(len(lines))
    sections = re.findall(r"^\[(\w+)\]", "\n".join(lines[: place + 1]), re.MULTILINE) or ["net"]
    numbers = random.choices(WHOLE[:13], k=random.randint(1, 4))
    value = random.choice([odd_value(random, 1)] * 4 + [odd_value(random), ",".join(map(str, numbers))])
    new_key = f"{random.choice(sorted(keys.get(sections[-1]) or ['x']))}={value}"
    lines[place : place + 1] = random.choice(
        [
            [f"{lines[place].partition('=')[0]}={value}"],
            [f"{lines[place].partition('=')[0]}={value}"],
            [lines[place], new_key],
            [lines[place], new_key],
            [f"[{random.choice(sorted(keys))}]", lines[place]],
            [lines[place], random.choice(lines)],
            [""],
        ]
    )
    return "\n".join(lines) + "\n"


def npy_bytes(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def changed_npy(random, array):
    if random.random() < 0.3:
        return changed_bytes(random, npy_bytes(array))
    header = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
    header |= random.choice(
        [
            {"descr": random.choice(_DESCRIPTIONS)},
            {"shape": tuple(_odd_list(random, list(array.shape)))},
            {"shape": tuple(-size for size in array.shape)},
            changed_tree(random, header),
        ]
    )
    text = repr(header).encode() + b"\n"
    content = random.choice([array.tobytes() * 4, random.randbytes(array.nbytes * 4)])
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text + content


def changed_npz(random, arrays):
    members = {f"{name}.npy": npy_bytes(array) for name, array in arrays.items()}
    name = random.choice(sorted(arrays))
    change = random.choice(["member", "member", "name", "archive", "archive"])
    if change == "member":
        members[f"{name}.npy"] = changed_npy(random, arrays[name])
    if change == "name":
        members[f"{odd_value(random)}.npy"] = members.pop(f"{name}.npy")
    method = random.choice(
        [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED] * 10 + [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]
    )
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for member, content in members.items():
            archive.writestr(zipfile.ZipInfo(member), content, method)
    return changed_bytes(random, buffer.getvalue()) if change == "archive" else buffer.getvalue()
