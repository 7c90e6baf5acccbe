"""The build job."""

from editor.checkpoints import find_checkpoint
from editor.corpus import prepare
from editor.pipeline import build
from editor.progress import Progress
from editor.recipe import Recipe
from editor.rendering import Chat
from ledger import builds, materials
from ledger.models import Job
from tasks import shelf


def run(job: Job, progress: Progress) -> None:
    request = job.build
    recipe = Recipe.from_yaml(request.recipe)
    # The tokenizer alone shows most faults of a recipe, so it comes before the weights.
    progress("Reading the episodes", 0)
    checkpoint = find_checkpoint(request.base.source, request.base.revision)
    chat = Chat.load(checkpoint.download_tokenizer(), request.base.name)
    corpus = prepare(recipe, materials.episodes_of(request.dataset), chat)
    progress("Loading the model", 0)
    base = shelf.load(checkpoint, recipe.precision)
    built = build(base, recipe, corpus, builds.StatisticsCache(), progress)
    arms = {arm: adapter.files() for arm, adapter in built.adapters.items()}
    builds.complete(job, built.statistics.to_bytes(), built.evidence, arms)
