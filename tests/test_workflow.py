from pipeline import params
from tests.sandbox import REPOSITORY

WORKFLOW = params.read_yaml((REPOSITORY / ".github/workflows/review.yaml").read_bytes(), "review")
SCRIPTS = [
    step["run"] for job in WORKFLOW["jobs"].values() for step in job["steps"] if "run" in step
]


def test_it_can_only_read_and_pastes_nothing_into_a_shell():
    assert WORKFLOW["permissions"] == {"contents": "read"}
    assert not any("${{" in script for script in SCRIPTS)


def test_its_commands_fail_a_worse_branch_and_pass_a_harmless_one(clone, tmp_path):
    compare, verify = (script for script in SCRIPTS if script.startswith("digitlab"))
    clone.env = {"BASE": "origin/main", "GITHUB_STEP_SUMMARY": tmp_path / "summary"}
    for branch, status in (("slow", 1), ("reseeded", 0)):
        clone.run("git", "checkout", "--detach", f"origin/{branch}")
        clone.run("bash", "-eo", "pipefail", "-c", compare, status=status)
    assert (tmp_path / "summary").read_text().startswith("**Worse**")
    assert "Reproduced" in clone.run("bash", "-e", "-c", verify).stdout
