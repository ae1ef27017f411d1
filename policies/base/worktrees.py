"""Git's working trees, read from its own files: a hook has no time to start git.

A script can rewrite a `.git` file, so a link counts only if the repository names that tree too.
"""

import os
from pathlib import Path


def enclosing_tree(folder: Path) -> Path | None:
    """The nearest git working tree at or above `folder`.

    A home folder kept in git does not count: it would make one project of all that is in it.
    """
    trees = (up for up in (folder, *folder.parents) if os.path.exists(up / ".git"))
    return next((tree for tree in trees if not holds_home(tree)), None)


def holds_home(folder: Path) -> bool:
    """Whether it is the home folder, one above it, or a root: too much to be a project."""
    return folder == folder.parent or Path.home().resolve().is_relative_to(folder)


def worktree_git_dir(tree: Path) -> Path | None:
    """The `.git/worktrees/NAME` folder of a linked worktree; None for any other folder."""
    git_dir = _pointed_to(tree / ".git")
    if git_dir and git_dir.parent.name == "worktrees":
        return git_dir if _pointed_to(git_dir / "gitdir") == tree / ".git" else None
    return None


def main_tree(tree: Path) -> Path:
    """The checkout that a worktree was added to, or the repository itself if that is bare."""
    if not (git_dir := worktree_git_dir(tree)):
        return tree
    repository = git_dir.parent.parent
    return repository.parent if repository.name == ".git" else repository


def all_trees(tree: Path) -> list[Path]:
    """The main checkout of `tree`, then each of its linked worktrees."""
    main = main_tree(tree)
    git_dirs = [*main.glob(".git/worktrees/*"), *main.glob("worktrees/*")]
    linked = (
        pointer.parent for git_dir in git_dirs if (pointer := _pointed_to(git_dir / "gitdir"))
    )
    return [main, *(each for each in linked if main_tree(each) == main)]


def _pointed_to(file: Path) -> Path | None:
    """The real path that one of git's pointer files names."""
    try:
        if not file.is_file():
            return None
        line = os.fsdecode(file.read_bytes()).strip().removeprefix("gitdir: ")
        return Path(os.path.realpath(file.parent / line))
    except (OSError, ValueError):
        return None
