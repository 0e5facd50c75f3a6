from tests.browser.support import asked, axe_faults, expect, look, press
from tests.multilabel.samples import NAMES, tickets

TEXTS = tickets(60)[0]


def test_labels_are_ticked_by_key_or_by_typing_and_none_is_an_answer(page, label):
    reuse = label(TEXTS, classes=[*NAMES, "<i>other</i>"], task="multilabel")
    first = asked(page)
    press(page, "Enter")
    expect(page.locator("#notice")).to_contain_text("Nothing is ticked")
    for key in "1232":
        page.keyboard.press(key)
    assert axe_faults(page) == []
    press(page, "Enter")
    second = asked(page)
    page.keyboard.type("bil")
    expect(page.get_by_role("checkbox")).to_have_count(1)
    page.keyboard.press("Enter")
    press(page, "Enter")
    third = asked(page)
    press(page, "Delete")
    assert reuse.answers == {first: ["delivery", "refund"], second: ["billing"], third: []}

    start = page.url.split("?")[0]
    page.goto(f"{start}?row={first}")
    look(page)
    expect(page.get_by_role("checkbox", checked=True)).to_have_count(2)
    reuse.labeller("bob").tell({second: ["billing", "refund"]})
    page.goto(f"{start}review")
    look(page)
    expect(page.locator(f"#row-{second}")).to_contain_text("On refund.")
    page.get_by_role("button", name="Change to billing; refund").click()
    expect(page.locator(f"#row-{second}")).to_have_count(0)
    assert (reuse.answers[second], reuse.conflicts) == (["billing", "refund"], [])
    page.goto(f"{start}answers?label=refund")
    expect(page.locator(".chip.good")).to_have_count(2)
