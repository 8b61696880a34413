import ast
import re
import sys
import tomllib
from collections import Counter
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions

import grimp
import pytest

from pipeline import params
from pipeline.project import TRAINING_STAGES
from tests.helpers.sandbox import REPOSITORY, Project

STAGES = params.read_yaml((REPOSITORY / "dvc.yaml").read_bytes(), "dvc.yaml")["stages"]


def normal(name):
    return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", name)[0]).lower()


CANNOT_CHANGE_NUMBERS = (
    "pipeline/cli/",
    "pipeline/report/",
    "pipeline/errors.py",
    "pipeline/results/earlier.py",
    "pipeline/progress.py",
    "pipeline/project.py",
    "pipeline/stages/guard.py",
)


@pytest.mark.parametrize("stage", TRAINING_STAGES)
def test_all_the_code_that_a_stage_imports_is_watched(stage):
    """By the stage or an earlier one, whose outputs record the digests of its code."""
    stages = TRAINING_STAGES[: TRAINING_STAGES.index(stage) + 1]
    watched = [dep for name in stages for dep in STAGES[name]["deps"]]
    assert not any(dep.startswith(CANNOT_CHANGE_NUMBERS) for dep in watched)
    graph = grimp.build_graph("pipeline", cache_dir=None)
    for name in graph.find_descendants("pipeline.report"):  # what only it imports is as harmless
        graph.remove_module(name)
    module = f"pipeline.stages.{stage}"
    for name in {module} | graph.find_upstream_modules(module):
        path = name.replace(".", "/") + ".py"
        if (REPOSITORY / path).exists():
            assert path.startswith((*watched, *CANNOT_CHANGE_NUMBERS)), path


IMPORT_ALL = """
import gc, importlib, os, sys
def state():
    blocked = [name for name, module in sys.modules.items() if module is None]
    return dict(os.environ), blocked, gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()
import keras, mlflow.store.tracking.sqlalchemy_store, pandas, scipy.special
before = state()
for name in sys.argv[1:]:
    importlib.import_module(name)
assert state() == before
"""


@pytest.mark.slow
def test_importing_changes_nothing():
    modules = sorted(grimp.build_graph("pipeline", cache_dir=None).modules)
    Project(REPOSITORY).run(sys.executable, "-c", IMPORT_ALL, *modules)


def test_no_entry_point_loads_a_library_before_its_settings_are_made():
    """Those settings turn telemetry off."""
    entry_points = [f"pipeline.stages.{stage}" for stage in (*STAGES, "package")]
    script = f"import sys, pipeline.cli.app, {', '.join(entry_points)}; print(*sys.modules)"
    loaded = Project(REPOSITORY).run(sys.executable, "-c", script).stdout.split()
    assert not {"mlflow", "dvc", "ray", "tensorflow", "huggingface_hub"} & set(loaded)


def test_no_modules_import_each_other():
    """Imports inside functions, and those only for type checking, count too."""
    graph = grimp.build_graph("pipeline", cache_dir=None)
    order = TopologicalSorter(
        {m: graph.find_modules_directly_imported_by(m) for m in graph.modules}
    )
    assert len(list(order.static_order())) == len(graph.modules)


def test_no_two_classes_share_a_name():
    sources = [path.read_text() for path in (REPOSITORY / "pipeline").rglob("*.py")]
    names = Counter(name for text in sources for name in re.findall(r"(?m)^class (\w+)", text))
    assert [name for name in names if names[name] > 1] == []


def test_every_imported_library_is_declared():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    declared = set(map(normal, project["dependencies"] + project["optional-dependencies"]["ray"]))
    owners = packages_distributions()
    for path in (REPOSITORY / "pipeline").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                top = getattr(node, "module", node.names[0].name).partition(".")[0]
                if top != "pipeline" and top not in sys.stdlib_module_names:
                    assert declared & set(map(normal, owners[top])), f"{top} in {path}"
