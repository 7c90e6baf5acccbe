import re
from pathlib import Path

from playwright.sync_api import expect

from tests import tiny
from tests.programs import free_port


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def upload(page, section, data, button):
    file = {"name": "tiny.jsonl", "mimeType": "application/jsonl", "buffer": data}
    page.locator(section).get_by_label("File", exact=True).set_input_files(file)
    press(page, button)
    expect(page.get_by_role("status")).to_have_text("tiny@1 is ready to use.")


def test_from_sign_in_to_the_evidence_page(page, install, tiny_folder):
    server, site = install.start("serve", "--port", free_port())
    page.goto(site["link"])
    expect(page.get_by_text("There are no entries yet")).to_be_visible()

    page.get_by_role("link", name="Models").click()
    page.get_by_label("Hub name or folder").fill(str(tiny_folder))
    page.get_by_label("Name", exact=True).fill("tiny")
    press(page, "Register the model")
    page.get_by_role("link", name="Data").click()
    upload(page, "#episodes", tiny.episodes(), "Upload episodes")
    upload(page, "#tasks", tiny.prompts(), "Upload an evaluation set")

    page.get_by_role("link", name="New draft", exact=True).click()
    page.get_by_label("Title").fill("Stop sooner")
    page.get_by_label("Hypothesis").fill("It rambles.")
    page.get_by_label("Recipe, in YAML").fill(tiny.RECIPE.replace("fires_on", "fire_on"))
    expect(page.locator("#recipe-check")).to_contain_text("Did you mean 'fires_on'?")
    page.get_by_label("Recipe, in YAML").fill(tiny.RECIPE)
    expect(page.locator("#recipe-check")).to_contain_text("24 episodes on 12 tasks")
    press(page, "Build")
    expect(page.get_by_role("progressbar")).to_be_visible()

    # What is typed while the build runs must outlive the progress updates.
    page.get_by_label("Prediction", exact=True).fill("It will stop.")
    expect(page.locator("#prediction-check")).to_contain_text("Give the range that confirms")
    expect(page.get_by_text("Build 1 is ready.")).to_be_visible()
    press(page, "Add a claim")
    claims = page.get_by_role("group", name="Claim")
    expect(claims).to_have_count(3)
    claims.nth(0).get_by_role("button", name="Remove").click()
    claims.nth(0).get_by_label("Confirmed up to").fill("20")
    claims.nth(1).get_by_label("Confirmed from").fill("50")
    page.get_by_label("Evaluation set").select_option("tiny")
    expect(page.locator("#prediction-check")).to_contain_text("ready to seal")
    press(page, "Review and file")
    expect(page.get_by_text("It will stop.")).to_be_visible()
    press(page, "File and seal")

    state, seal = page.locator(".kicker"), page.locator("#sealed code").inner_text()
    expect(state).to_contain_text("waiting")
    press(page, "Park")
    expect(page.locator(".outcome")).to_contain_text("parked without a screen")
    press(page, "Resubmit")
    expect(state).to_contain_text("waiting")
    press(page, "Screen")
    expect(state).to_contain_text("screened")
    expect(page.locator(".outcome")).to_contain_text(re.compile(r"went from \d of 6 to"))
    expect(page.locator(".forest circle")).to_have_count(3)
    expect(page.locator("#sealed code")).to_have_text(seal)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download edit").click()
    assert download.value.suggested_filename == "lab-0001-edit.zip"

    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    if (maps := Path(f"/proc/{server.pid}/maps")).exists():
        assert "libtorch" not in maps.read_text()
