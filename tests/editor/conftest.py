import pytest

from editor import Base, Recipe, build, read_episodes
from editor.corpus import prepare
from tests import tiny


@pytest.fixture(scope="session")
def base(tiny_folder):
    return Base.load(tiny_folder, device="cpu")


@pytest.fixture(scope="session")
def episodes():
    return read_episodes(tiny.episodes())


@pytest.fixture(scope="session")
def recipe():
    return Recipe.from_yaml(tiny.RECIPE)


@pytest.fixture(scope="session")
def corpus(base, recipe, episodes):
    return prepare(recipe, episodes, base.chat)


@pytest.fixture(scope="session")
def built(base, recipe, episodes):
    return build(base, recipe, episodes)
