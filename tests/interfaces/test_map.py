"""The map, in Chromium."""

import io
import re

import pandas as pd
from playwright.sync_api import expect

from tests.support import append, serving, write_village
from urbankg import City
from urbankg.demo.files import write_city

SCRIPT = "<script>alert(1)</script><img src=x onerror=alert(2)>"


def drawn(page, layer):
    """How many features a layer shows, once it has any."""
    count = f"""async () => {{
        const {{ map }} = await import("./page/map.js");
        for (let i = 0; i < 300; i++) {{
            const found = map.queryRenderedFeatures({{ layers: ["{layer}"] }}).length;
            if (found) return found;
            await new Promise((resolve) => setTimeout(resolve, 100));
        }}
        return 0;
    }}"""
    return page.evaluate(count)


def upload(page, text):
    page.get_by_role("tab", name="Shortlist").click()
    expect(page.locator("#shortlist-category")).to_have_value("Coffee Shop")
    page.get_by_label("File").set_input_files(
        {"name": "mine.csv", "mimeType": "text/csv", "buffer": text.encode()}
    )


def test_each_layer_draws_and_answers(page, client, town):
    page.goto(str(client.base_url))
    expect(page.locator("#legend")).to_contain_text("Coffee Shop")
    assert drawn(page, "roads") > 5
    best = town.sites.rank("Coffee Shop", top=1).iloc[0]
    page.locator("#leaders").get_by_role("button", name=best.region_id).click()
    expect(page.locator("#answer .figure")).to_have_text(f"{best.score:,.0f}")
    expect(page.locator("#answer .graph canvas").first).to_be_attached()
    assert drawn(page, "links") > 0
    page.get_by_role("button", name="Run this query").click()
    expect(page.locator("#rows td").first).to_contain_text("-[")
    page.get_by_role("tab", name="Explore").click()

    page.get_by_label("Crash risk").check()
    expect(page.locator("#leaders")).to_contain_text("at 17:00")
    page.get_by_role("slider").press("ArrowLeft")
    page.locator("#leaders button").first.click()
    expect(page.locator("#answer")).to_contain_text("16:00")
    expect(page.locator("#answer")).to_contain_text("Why now")

    page.get_by_label("High-injury network").check()
    page.locator("#leaders button").first.click()
    expect(page.locator("#answer h2")).to_contain_text("No. 1")
    assert drawn(page, "stretches") > 0

    page.get_by_label("Imagery classes").check()
    expect(page.locator("#legend")).to_contain_text("Inferred graduate share")
    assert drawn(page, "cells") > 0
    page.locator("#map canvas").click()
    expect(page.locator("#answer")).to_contain_text("From pixels, out of fold")


def test_by_keyboard_on_a_narrow_screen(page, client):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(str(client.base_url))
    expect(page.locator("#legend")).to_be_visible()
    page.locator("#map canvas").press("Enter")
    expect(page.locator("#answer")).to_contain_text("80% range")
    page.get_by_role("tab", name="Explore").press("ArrowLeft")
    expect(page.locator("#models")).to_contain_text("live")
    page.keyboard.press("ArrowLeft")
    page.get_by_label("Query").press("Control+Enter")
    expect(page.locator("#rows legend")).to_have_text("25 rows")
    page.locator("#rows").get_by_label("Map").press("Space")
    assert drawn(page, "dots") > 10
    page.get_by_label("Query").fill("MATCH (n) DELETE n")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("Only queries that read")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_key_an_empty_city_and_a_build_from_the_page(page, neo4j, tmp_path):
    keys = {"URBANKG_READ_KEY": "r" * 20, "URBANKG_WRITE_KEY": "w" * 20}
    with serving(write_village(tmp_path), tmp_path / "log", **keys) as (_, client):
        page.goto(str(client.base_url))
        page.get_by_label("API key").fill("r" * 20)
        page.keyboard.press("Enter")
        expect(page.locator("#start")).to_contain_text("has no graph yet")
        page.get_by_role("tab", name="Status").click()
        page.get_by_role("button", name="Refresh the sources").click()
        expect(page.locator("#login")).to_contain_text("write key")
        page.get_by_label("API key").fill("w" * 20)
        page.keyboard.press("Enter")
        expect(page.locator("#jobs")).to_contain_text("done")
        page.reload()
        expect(page.locator("#leaders")).to_contain_text("No site model has been trained")
        page.get_by_label("Imagery classes").check()
        expect(page.locator("#leaders")).to_contain_text("no image cells")
    page.get_by_label("Site scores").check()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")


def test_names_stay_text_in_the_map_the_reports_and_spreadsheets(page, neo4j, tmp_path):
    file = write_city(tmp_path / "town", seed=2, places=500)
    for name in ("places.csv", "stations.csv"):
        table = pd.read_csv(path := file.with_name(name))
        table.assign(name=[f"{'=1+1' if n % 2 else SCRIPT} {n}" for n in table.index]).to_csv(
            path, index=False
        )
    (roads := file.with_name("roads.geojson")).write_text(
        roads.read_text().replace('"name": "', f'"name": "{SCRIPT}')
    )
    append(
        file.with_name("crashes.csv"),
        "2024-03-28 10:00:00,0,-35,42\n2024-03-28 11:00:00,0,-35,42\n",
    )
    with City(file) as city:
        city.build()
        city.sites.train("Coffee Shop", preset="paper")
        city.export.table(city.sites.stores("Coffee Shop"), tmp_path / "stores.csv")
        city.export.screening_report(city.crashes.screen(), tmp_path / "streets.html")
    assert set(pd.read_csv(tmp_path / "stores.csv")["name"].str[:2]) == {"'=", "<s"}
    report = (tmp_path / "streets.html").read_text()
    assert ("&lt;script&gt;" in report, "<script" in report) == (True, False)

    with serving(file, tmp_path / "log", "--no-worker") as (_, client):
        page.goto(str(client.base_url))
        page.locator("#leaders button").first.click()
        expect(page.locator("#answer table")).to_contain_text(re.compile("<script>|=1"))
        page.get_by_label("High-injury network").check()
        expect(page.locator("#leaders")).to_contain_text(SCRIPT)
        page.get_by_role("tab", name="Cypher").click()
        page.get_by_role("button", name="Run", exact=True).click()
        expect(page.locator("#rows")).to_contain_text(SCRIPT)

        upload(page, f"Name;Lon;Lat\n{SCRIPT};-35,001;42\n=1+1;-35;42,002\nAt sea;0;0\n")
        expect(page.locator("#ranked")).to_contain_text("Not scored: outside the city")
        page.get_by_label(f"Compare {SCRIPT}").check()
        page.get_by_label("Compare =1+1").check()
        page.get_by_role("button", name="Compare 2").click()
        expect(page.locator("#comparison thead")).to_contain_text(SCRIPT)
        with page.expect_download() as download:
            page.get_by_role("button", name="Download CSV").click()
        ranked = pd.read_csv(io.BytesIO(download.value.path().read_bytes()))
        assert ranked["Name"].tolist() == [SCRIPT, "'=1+1", "At sea"]
        assert page.locator("main img, main script").count() == 0

        upload(page, "Name\nNowhere\n")
        expect(page.get_by_role("alert")).to_contain_text("needs columns")
