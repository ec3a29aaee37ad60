import pytest

from evaluator.analysis.label_files import read_labels


@pytest.mark.parametrize(
    "text",
    [
        "session_id,label\na,1\nb,0\nc,\n",
        "a,pass\nb,FAIL",
        "session_id,label\ra,1E+00\rb,0E-01\rTotal,1",
        'Labels, May\r\n\r\nNote;Label;Session ID\r\n"x;y";1,0;a\r\n;0,0;b\r\n;;\r\n',
        "id\tverdict\n a \tyes\nb\tno\na\ttrue",
        '{"id": "a", "label": true}\n\n{"ID": "b", "label": 0.0}\n{"id": "c", "label": null}',
        '[{"session_id": "a", "label": "1"}, {"session_id": "b", "label": false}]',
    ],
)
def test_labels_as_people_save_them(text):
    assert read_labels(text, "f") == {"a": True, "b": False}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("session_id,label\na,0.7", "f:2: the label '0.7'"),
        ("session_id,label\na,1\na,0", "f:3: 'a' has the opposite"),
        ("session_id,label\n,1", "f:2: a label has no session id"),
        ('{"id": "a", "label": 1}\n{"id": ', "f:2: not valid JSON"),
        ("x,y,z\n1,2,3", "expected the columns"),
    ],
)
def test_unclear_labels_are_refused(text, message):
    with pytest.raises(ValueError, match=message):
        read_labels(text, "f")
