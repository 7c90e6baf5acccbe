import pytest

from ledger import builds, champions, filing, reviews, screens
from ledger.dossier import Dossier
from ledger.errors import Conflict
from ledger.exports import entry_files
from ledger.folders import verify_folder, write_folder
from ledger.verification import verify_ledger
from tests import cast


def closed(entry, reviewer, like, verdict="passed"):
    screens.start(reviewer, entry)
    cast.work_again(like)
    reviews.review(reviewer, entry, verdict, "Read it.")
    return entry


def test_only_a_reviewed_pass_is_promoted(author, reviewer, like):
    waiting, failed = cast.waiting(author, like, 2)
    for entry, expected in (
        (waiting, "only a closed entry"),
        (closed(failed, reviewer, like, "failed"), "Only a passed"),
    ):
        with pytest.raises(Conflict, match=expected):
            champions.promote(reviewer, entry)


def test_an_entry_of_an_older_generation_is_rebuilt_and_promotions_are_reverted_in_turn(
    signed_in, author, reviewer, like, tmp_path
):
    first, old = (closed(entry, reviewer, like) for entry in cast.waiting(author, like, 2))
    draft = cast.ready(author, like)
    champions.promote(reviewer, first)
    assert builds.current(draft) is None
    with pytest.raises(Conflict, match="built on generation 0, and the champion is generation 1"):
        champions.promote(reviewer, old)
    assert "Rebuild on the champion" in signed_in.get(old.get_absolute_url()).text

    second = builds.on_champion(author, old)
    cast.work(second)
    filing.file(author, second)
    screens.start(author, second)
    cast.work(second)
    reviews.review(reviewer, second, "passed", "For the sake of the stack.")
    assert (
        second.parent,
        Dossier(second).generation,
        champions.promote(reviewer, second).number,
    ) == (old, 1, 2)
    write_folder(entry_files(Dossier(second)), tmp_path / "out")
    assert (tmp_path / "out/champion/adapter_model.safetensors").exists()
    assert verify_folder(tmp_path / "out").problems == []

    with pytest.raises(Conflict, match="Revert that one first"):
        champions.revert(reviewer, first)
    for entry in (second, first):
        champions.revert(reviewer, entry)
    assert (first.state, first.events.last().kind, champions.champion("tiny")) == (
        "closed",
        "reverted",
        None,
    )
    assert champions.promote(reviewer, old).number == 3
    assert verify_ledger().problems == []
