"""Rules about the source that import-linter cannot state."""

import ast
import re
from pathlib import Path

import pytest

import catfold
from catfold.features.registry import FEATURES

SOURCE, TESTS = Path(catfold.__file__).parent, Path(__file__).parent
ROUTES = ("fit.py", "updating", "model", "sources", "backends", "routes", "files", "saving")
# Format 1 is frozen with the names that it had.
FILES = [
    path
    for path in SOURCE.rglob("*.py")
    if path.relative_to(SOURCE).parts[0] != "features" and path.name != "format1.py"
]


def named_features(source):
    """The names that the code compares with. "binary" is also a kind of target."""
    for node in ast.walk(ast.parse(source)):
        is_set_test = isinstance(node, ast.Call) and "isdisjoint" in ast.unparse(node.func)
        if is_set_test or isinstance(node, ast.Compare | ast.MatchValue):
            for part in ast.walk(node):
                name = getattr(part, "value", None) if isinstance(part, ast.Constant) else None
                of_target = name == "binary" and re.search("kind|target_type", ast.unparse(node))
                if name in FEATURES and not of_target:
                    yield name


def test_the_check_sees_a_comparison():
    code = "a == 'woe' or 'joint' in b or {'onehot'}.isdisjoint(c) or d['target']"
    assert sorted(named_features(code)) == ["joint", "onehot", "woe"]


def test_nothing_outside_the_features_tests_their_names():
    found = {path.name: set(named_features(path.read_text())) for path in FILES}
    assert len(found) > 50
    assert {name: words for name, words in found.items() if words} == {}


@pytest.mark.parametrize("kind", FEATURES.values(), ids=FEATURES)
def test_no_route_imports_a_feature(kind):
    routes = [path for path in FILES if path.relative_to(SOURCE).parts[0] in ROUTES]
    assert [path.name for path in routes if f"{kind.__module__} " in path.read_text()] == []


def test_the_tests_have_the_folders_of_the_source():
    def folders(root):
        return {path.parent.name for path in root.glob("*/*.py")}

    assert folders(TESTS) == folders(SOURCE)
