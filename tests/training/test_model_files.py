"""Which files of models/ count as a model's own."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.params import Model
from pipeline.training import model_files
from tests.helpers.training import SHIPPED

OTHERS = {
    "blocks.py": "import deeper",
    "deeper.py": "",
    "softmax.py": "",
    "zoo/__init__.py": "",
    "zoo/nets.py": "from . import parts",
    "zoo/parts.py": "",
    "start.npy": "",
    "start.npy.dvc": "",
    "other.npy": "",
    "vocabulary/a.txt": "",
    "vocabulary/b.txt": "",
    "README.md": "",
}
BLOCKS = {"blocks.py", "deeper.py"}
START = {"start.npy", "start.npy.dvc"}
VOCABULARY = {"vocabulary/a.txt", "vocabulary/b.txt"}


def used(source, **arguments):
    content = {f"models/{name}": text.encode() for name, text in OTHERS.items()}
    content["models/own.py"] = source.encode(errors="replace")
    found = model_files.used_by(Model(name="own", **arguments), content)
    return {path.removeprefix("models/") for path in found} - {"own.py"}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("Dense(10, 'softmax')  # blocks, start.npy", set()),
        ("from models.blocks import block", BLOCKS),
        ("from models import blocks", BLOCKS),
        ("def build():\n    from .blocks import block", BLOCKS),
        ("import models.zoo.nets", {"zoo/__init__.py", "zoo/nets.py", "zoo/parts.py"}),
        ("load('models/start.npy')", START),
        ("Path(__file__).with_name('start.npy')", START),
        ("os.path.join('models', 'start.npy')", START),
        ("load(f'models/{name}.npy')", START | {"other.npy"}),
        ("load('models/%s.npy' % name)", START | {"other.npy"}),
        ("load('models/{}.npy'.format(name))", START | {"other.npy"}),
        ("load(f'start.{ending}')", START),
        ("load(f'{name}.{ending}', name='other')", {"other.npy"}),
        ("open(path, 's')", set()),
        ("load('models/vocabulary/a.txt')", {"vocabulary/a.txt"}),
        ("load('models/vocabulary')", VOCABULARY),
        ("open(f'models/vocabulary/{name}')", VOCABULARY),
        ("folder.glob('*')", set(OTHERS)),
        ("importlib.import_module(name)", set(OTHERS)),
        ("def build(", set()),
    ],
)
def test_a_file_counts_if_the_code_imports_or_names_it(source, expected):
    assert used(source) == expected


def test_a_file_counts_if_an_argument_names_it():
    assert used("", weights={"first": ["models/start.npy"]}, units=None) == START


def test_each_shipped_model_uses_only_its_own_file():
    for path in SHIPPED:
        name = path.removeprefix("models/").removesuffix(".py")
        assert list(model_files.used_by(Model(name=name), SHIPPED)) == [path]


@given(st.text(), st.text(st.characters(codec="utf-8")))
def test_any_text_can_be_searched(source, argument):
    assert used(source, argument=argument) <= set(OTHERS)
