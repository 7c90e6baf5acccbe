"""All that the evidence page needs, on the site and in an export."""

from typing import Any

from ledger.dossier import Dossier
from ledger.metrics import METRICS
from ledger.models import Note
from ledger.presenters.build import BuildView
from ledger.presenters.result import ResultView


def page_context(dossier: Dossier) -> dict[str, Any]:
    sealed, outcome = dossier.sealed, dossier.outcome
    claims = sealed.claims if sealed else []
    scores = outcome.claims if outcome else [None] * len(claims)
    return {
        "dossier": dossier,
        "entry": dossier.entry,
        "text": dossier.text,
        "sealed": sealed,
        "built": dossier.build and BuildView(dossier.recipe, dossier.evidence),
        "result": sealed and outcome and ResultView(dossier, sealed.plan, outcome),
        "claims": list(zip(claims, scores, strict=True)),
        "metrics": METRICS,
        "corrections": [note for note in dossier.notes if note.kind == Note.Kind.CORRECTION],
    }
