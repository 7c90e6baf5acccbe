"""The screen job: base, edit and control answer the sealed tasks, from the frozen copy."""

from editor.adapter import WEIGHTS, Adapter
from editor.checkpoints import find_checkpoint
from editor.generation import generate
from editor.hashing import sha256
from editor.progress import Progress
from editor.prompts import read_prompts
from editor.recipe import BASE
from ledger import blobs, metrics, screens
from ledger.models import Job
from ledger.sealed import unseal
from tasks import shelf

STAGE = "Answering the prompts"


def run(job: Job, progress: Progress) -> None:
    entry = job.batch.screenings.get().entry
    sealed = unseal(entry)
    plan = sealed.plan
    prompts = read_prompts(blobs.get(plan.evaluation_set.sha256, "The evaluation set"))
    frozen = {
        arm: blobs.get_all(sealed.arms[arm], f"{entry}: {arm}")
        for arm in screens.screened_arms(sealed)
    }
    progress("Loading the model", 0)
    checkpoint = find_checkpoint(sealed.base.source, sealed.base.revision)
    base = shelf.load(checkpoint, sealed.base.precision)
    progress(STAGE, 0)
    answers = generate(
        base,
        {BASE: None} | {arm: Adapter.from_files(files) for arm, files in frozen.items()},
        [base.chat.prompt(prompt.text, plan.thinking) for prompt in prompts],
        plan.max_tokens,
        lambda share: progress(STAGE, share),
    )
    served = {arm: sha256(files[WEIGHTS]) for arm, files in frozen.items()}
    runs = {
        arm: screens.ArmRun(
            served.get(arm, base.identity.fingerprint),
            [metrics.score(p, a, plan.min_tokens) for p, a in zip(prompts, said, strict=True)],
        )
        for arm, said in answers.items()
    }
    screens.complete(job, runs)
