"""The version that packaging/version gives a checkout, a shallow clone and an archive."""

import shutil
import subprocess
from pathlib import Path

import pytest
from daemon_rig import output_of
from harness import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("git") or not shutil.which("dpkg"), reason="needs git and dpkg")


def version_in(tree: Path) -> str:
    return output_of(tree / "packaging/version", "0.1.0").strip()


def commit(tree: Path, time: int) -> str:
    output_of("env", f"GIT_COMMITTER_DATE=@{time} +0530", "git", "-C", tree, "-c", "user.name=Test", "-c",
              "user.email=test@example.invalid", "-c", "commit.gpgsign=false", "commit", "--allow-empty", "-m", "Edit")
    return version_in(tree)


@pytest.fixture
def tree(tmp_path: Path) -> Path:
    tree = tmp_path / "tree"
    (tree / "packaging").mkdir(parents=True)
    for name in ("packaging/version", ".gitattributes"):
        shutil.copy(ROOT / name, tree / name)
    if "$Format:" not in (tree / "packaging/version").read_text():
        pytest.skip("this source came from an archive")
    return tree


def test_it_rises_with_each_commit_even_within_a_second(tree: Path) -> None:
    versions = [version_in(tree)]
    output_of("git", "-C", tree, "init")
    output_of("git", "-C", tree, "add", ".")
    versions += [commit(tree, 1_700_000_000 + seconds) for seconds in (0, 0, 0, 0, 1, 86400)]
    assert versions[0] == "0.1.0" and versions[2].startswith("0.1.0+20231114221320.2.g")
    for older, newer in zip(versions, versions[1:]):
        assert subprocess.run(["dpkg", "--compare-versions", older, "lt", newer], check=False).returncode == 0, versions


def test_a_shallow_clone_and_an_archive_have_the_checkouts(tree: Path, tmp_path: Path) -> None:
    output_of("git", "-C", tree, "init")
    output_of("git", "-C", tree, "add", ".")
    commit(tree, 1_700_000_000)
    version = commit(tree, 1_700_000_100)
    output_of("git", "clone", "--depth=1", tree.as_uri(), tmp_path / "shallow")
    output_of("git", "-C", tree, "archive", "--prefix=unpacked/", "-o", tmp_path / "source.tar", "HEAD")
    # Inside another checkout, which has moved on.
    output_of("tar", "-C", tree, "-xf", tmp_path / "source.tar")
    commit(tree, 1_700_000_200)
    assert version_in(tmp_path / "shallow") == version_in(tree / "unpacked") == version
