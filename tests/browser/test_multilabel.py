from itertools import pairwise

import pytest

from tests.browser.support import asked, axe_faults, click, enter, expect, intents, look, press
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


@pytest.mark.parametrize(("count", "width", "height"), [(45, 1280, 650), (45, 360, 640), (12, 320, 568)])
def test_many_labels_leave_all_that_an_answer_takes_in_view(page, label, count, width, height):
    texts, classes = intents(count)
    page.set_viewport_size({"width": width, "height": height})
    reuse = label(texts, classes=classes, task="multilabel")
    for box in page.get_by_role("checkbox").all():
        box.evaluate("box => box.click()")
    press(page, "Enter")
    assert list(reuse.answers.values()) == [sorted(classes)]
    parts = ("#subject", "#narrow", ".ticks", "#ticked", "#skip", "#notice")
    for part in parts:
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    boxes = [page.locator(part).bounding_box() for part in parts]
    assert all(above["y"] + above["height"] <= below["y"] for above, below in pairwise(boxes))


def test_enter_ticks_the_marked_label_and_ticks_outlast_a_new_label(page, label):
    reuse = label(TEXTS, classes=["late_payment", "pay", "payment"], task="multilabel")
    page.keyboard.type("x\n")
    expect(page.get_by_role("status")).to_contain_text("No label starts with “x”")
    page.keyboard.press("Escape")
    page.keyboard.type("paym")
    expect(page.locator(".ticks [data-best] input")).to_have_value("payment")
    page.keyboard.type("\npay\n+")
    enter(page, "fraud")
    page.keyboard.type("fr\n")
    expect(page.locator("#chosen")).to_have_text("pay; payment; fraud")
    press(page, "Enter")
    assert list(reuse.answers.values()) == [["fraud", "pay", "payment"]]
    expect(page.get_by_role("checkbox", checked=True)).to_have_count(0)


def test_a_label_is_found_without_its_accents(page, label):
    reuse = label(TEXTS, classes=["Ärger", "Lob"], task="multilabel")
    row = asked(page)
    page.keyboard.type("arg")
    page.keyboard.press("Enter")
    press(page, "Enter")
    assert (reuse.answers, reuse.classes) == ({row: ["Ärger"]}, ["Ärger", "Lob"])


def test_arrows_move_the_mark_and_the_answer_button_takes_a_marked_label(page, label):
    reuse = label(TEXTS, classes=["disappointment", "disgust", "joy"], task="multilabel")
    page.keyboard.type("dis")
    page.keyboard.press("ArrowDown")
    page.keyboard.type("\njo")
    click(page, "Answer")
    assert list(reuse.answers.values()) == [["disgust", "joy"]]
