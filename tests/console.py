"""What a person does in the console."""

from playwright.sync_api import expect


def ask(page, question):
    """By keyboard. It gives the answer."""
    answers = page.locator(".answer")
    count = answers.count()
    page.get_by_label("Question").fill(question)
    page.keyboard.press("Enter")
    expect(answers).to_have_count(count + 1)
    return answers.last


def open_view(page, name):
    page.get_by_role("navigation").get_by_role("button", name=name).click()
