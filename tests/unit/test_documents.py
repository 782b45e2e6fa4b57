import codecs
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleetcrew import JobError
from fleetcrew.documents import files, json_text, yaml_text
from fleetcrew.documents.limits import DocumentLimits

LIMITS = DocumentLimits()
tricky_text = st.text('[]{}"\\ab') | st.text("0123456789eExo_.+-:=~yYnN<") | st.text()
json_values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.just(0.25) | tricky_text,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(tricky_text, inner, max_size=4),
)


def decode(text):
    return files.decode(text.encode(), LIMITS)


def depth_of(value):
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(depth_of, value.values() if isinstance(value, dict) else value), default=0)


@given(json_values)
def test_json_values_survive_being_written_as_yaml(value):
    assert decode(yaml_text.encode({"value": value})) == [{"value": value}]


@given(json_values, st.integers(1, 9))
def test_nesting_is_measured_exactly_wherever_a_chunk_ends(value, chunk_bytes):
    data, depth = json.dumps([[value]]).encode(), depth_of([[value]])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_text, "_CHUNK_BYTES", chunk_bytes)

        json_text.check_nesting(data, DocumentLimits(nesting=depth))
        with pytest.raises(JobError, match="maxNesting"):
            json_text.check_nesting(data, DocumentLimits(nesting=depth - 1))


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("2026-01-05T09:30:00Z", "2026-01-05T09:30:00Z"),
        ("1:30", "1:30"),
        ("=", "="),
        ("y", True),
        ("Off", False),
        ("12e6", 12_000_000),
        ("08", 8),
        ("0644", 420),
        ("0x1f", 31),
        ("1_000", 1000),
        ("0.5", 0.5),
        ("1.2.3", "1.2.3"),
        ("500m", "500m"),
        ("'12'", "12"),
        ("!!str 12", "12"),
        ("~", None),
    ],
)
def test_scalars_read_as_in_kubectl(written, value):
    [document] = decode(f"key: {written}")

    assert (document["key"], type(document["key"])) == (value, type(value))


def test_anchors_and_merge_keys_work():
    [document] = decode("a: &a {x: 1, z: 1}\nb: {z: 2, <<: *a}\n80: http")

    assert document == {"a": {"x": 1, "z": 1}, "b": {"x": 1, "z": 2}, "80": "http"}


@pytest.mark.parametrize("text", ['{"a": "é"}\r\n{"b": 2}\r\n', "a: é\r\n---\r\nb: 2\r\n"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (b"", "utf-16-be"),
    ],
)
def test_files_read_the_same_however_they_were_saved(text, mark, encoding):
    assert files.decode(mark + text.encode(encoding), LIMITS) == [{"a": "é"}, {"b": 2}]


def alias_bomb(levels=12):
    lines = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, levels)]
    return "\n".join(["l0: &l0 [x]", *lines])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"items: [1]\nitems: [2]", "line 2: the key 'items' occurs twice"),
        (b"a: !!python/object/apply:os.getcwd []", "has no meaning in JSON"),
        (b"a: &a [*a]", "follows no finished anchor"),
        (b"a: .inf", "not a JSON number"),
        (b'{"a": NaN}', "not a JSON number"),
        (b"name: {{ .Values.name }}", "template"),
        (b'{"a": [1, 2', "not JSON or YAML: .* line 1"),
        (b"a:\n\tb: 1", "line 2: not JSON or YAML"),
        (b"a: caf\xe9", "save it as UTF-8"),
        (b"a: " + b"[" * 100_000, "maxNesting"),
        (b"[" * 100_000, "maxNesting"),
        (b"a: &a " + b"[" * 150 + b"]" * 150 + b"\nb: " + b"[" * 150 + b"*a", "maxNesting"),
        (alias_bomb().encode(), "maxAliasValues"),
        (b"a: &a " + b"x" * 1_000_000 + b"\nb: [" + b"*a," * 1000 + b"]", "maxAliasValues"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_by_name(data, message):
    with pytest.raises(JobError, match=message):
        files.decode(data, LIMITS)
