"""Steps of an entry's life, taken through the real service functions and a real job runner."""

from ledger import builds, drafts, filing, materials, screens
from tests import tiny

CLAIMS = [
    {
        "arm": "edit",
        "metric": "clean_ending",
        "versus": "base",
        "confirm_min": "50",
        "falsify_max": "20",
    },
    {
        "arm": "ctrl",
        "metric": "clean_ending",
        "versus": "base",
        "confirm_min": "-20",
        "confirm_max": "20",
    },
]


def typed(**changes):
    whole = {
        "title": "Stop sooner",
        "hypothesis": "It *rambles*.",
        "recipe": tiny.RECIPE,
        "prediction": "It will stop.",
        "claims": CLAIMS,
        "plan": {"evaluation_set": "tiny"},
    }
    return drafts.Typed(**whole | changes)


def stock(operator, folder):
    materials.register_base(operator, str(folder), "tiny")
    materials.add_dataset(operator, "tiny", tiny.episodes())
    materials.add_evaluation_set(operator, "tiny", tiny.prompts(), max_tokens=12, min_tokens=2)


def work(*records):
    from tasks.runner import Runner

    Runner().drain()
    for record in records:
        record.refresh_from_db()


def built(author, **changes):
    entry = drafts.create(author, typed(**changes))
    builds.request(author, entry)
    work(entry)
    return entry


def filed(author, **changes):
    entry = built(author, **changes)
    filing.file(author, entry)
    return entry


def screened(author, **changes):
    entry = filed(author, **changes)
    screens.start(author, entry)
    work(entry)
    return entry
