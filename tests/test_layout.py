import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

import grimp
import pytest

from pipeline import params
from tests.sandbox import REPOSITORY

STAGES = params.read_yaml((REPOSITORY / "dvc.yaml").read_bytes(), "dvc.yaml")["stages"]


def normal(name):
    return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", name)[0]).lower()


@pytest.mark.parametrize("stage", STAGES)
def test_a_stage_depends_on_every_module_that_it_imports(stage):
    graph = grimp.build_graph("pipeline", cache_dir=None)
    module = f"pipeline.stages.{stage}"
    for name in {module, "pipeline", "pipeline.stages"} | graph.find_upstream_modules(module):
        path = name.replace(".", "/")
        path += "/__init__.py" if (REPOSITORY / path).is_dir() else ".py"
        assert any(f"{path}/".startswith(f"{dep}/") for dep in STAGES[stage]["deps"]), path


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
