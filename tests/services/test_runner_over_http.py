"""An outside runner, which knows nothing but an address and a token."""

import hashlib
import io
import json
import urllib.error
import urllib.request
import zipfile

from tests.programs import free_port

STOCK = """
from ledger import materials, screens
from tests import tiny
cast.stock(me, {folder!r})
tasks = tiny.jsonl({{"task": f"t{{n}}"}} for n in range(40))
materials.add_evaluation_set(me, "agents", tasks, outside=True)
screens.start(me, cast.filed(me, **cast.OUTSIDE))
"""


def test_from_claim_to_verdict_with_a_retried_post_and_a_wrong_hash(install, tiny_folder):
    install.call(STOCK.format(folder=str(tiny_folder)))
    install.json("signin", "runner", "--new", "reviewer")
    headers = {"Authorization": f"Bearer {install.json('token', '--as', 'runner')['token']}"}
    site = install.start("serve", "--no-worker", "--port", free_port())[1]["url"].rstrip("/")

    def call(path, body=None):
        request = urllib.request.Request(
            site + path, None if body is None else json.dumps(body).encode(), headers
        )
        try:
            return 200, urllib.request.urlopen(request).read()
        except urllib.error.HTTPError as error:
            return error.code, error.read()

    batch = json.loads(call("/api/batches/claim", {})[1])["batch"]
    assert json.loads(call("/api/batches/claim", {})[1])["batch"] == batch
    assert [arm["arm"] for arm in batch["arms"]] == ["base", "aa", "lab-0001/edit", "lab-0001/ctrl"]
    path = f"/api/batches/{batch['id']}/results"
    for arm, solved in zip(batch["arms"], (10, 11, 30, 9), strict=True):
        served = arm["hash"]
        if arm["download"]:
            archive = zipfile.ZipFile(io.BytesIO(call(arm["download"])[1]))
            served = hashlib.sha256(
                archive.read(f"{arm['hash']}/adapter_model.safetensors")
            ).hexdigest()
        results = [
            {"task": task, "score": n < solved, "steps": n} for n, task in enumerate(batch["tasks"])
        ]
        body = {"arm": arm["arm"], "served": served, "results": results}
        status, said = call(path, body | {"served": "0" * 64})
        assert (status, b"They are not recorded" in said) == (409, True)
        assert [json.loads(call(path, body)[1])["recorded"] for _ in range(2)] == [40, 0]

    entry = json.loads(call("/api/entries/lab-0001")[1])
    result = entry["batches"][0]["result"]
    assert (entry["state"], entry["verdict"], result["comparisons"][0]["gain"]["value"]) == (
        "screened",
        "passed",
        50,
    )
    assert result["arms"][0]["metrics"]["steps"]["value"] == 19.5
    assert json.loads(call("/api/batches/claim", {})[1])["batch"] is None
    assert install.json("verify")["ok"]
