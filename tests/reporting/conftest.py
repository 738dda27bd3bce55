import shutil

import pytest
from playwright.sync_api import sync_playwright

FLAGS = [
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--disable-background-networking",
    "--disable-component-update",
]


@pytest.fixture(scope="module")
def browser():
    if (program := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=program, args=FLAGS)
        yield launched
        launched.close()


class Viewer:
    """A report in the browser, with all that it logged as an error or asked the network for."""

    def __init__(self, browser, path, **options):
        self.page, self.faults = browser.new_page(**options), []
        self.page.on("console", lambda said: said.type == "error" and self.faults.append(said.text))
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("dialog", lambda dialog: self.faults.append(dialog.message))
        own = (path.as_uri(), "data:", "blob:")
        self.page.on("request", lambda r: r.url.startswith(own) or self.faults.append(r.url))
        self.page.goto(path.as_uri())

    def settle(self):
        self.page.wait_for_selector("body[data-busy=false]")
        return self

    def choose(self, control, label):
        self.page.select_option(f"#{control}", label=label)
        self.settle()

    def click(self, selector):
        self.page.click(selector)
        self.settle()

    def slide(self, stop):
        self.page.fill("#k", str(stop))
        self.settle()

    def read(self, chart, expression):
        """An expression of plotly's `data` and `layout` for a chart."""
        return self.page.eval_on_selector(f"#{chart}", f"({{data, layout}}) => {expression}")

    def text(self, selector):
        return self.page.text_content(selector)


@pytest.fixture(scope="module")
def view(browser, tmp_path_factory):
    """Opens a report. Every page must end the module's tests without a fault."""
    opened = []

    def open_report(report, **options):
        path = tmp_path_factory.mktemp("report") / "report.html"
        report.save(path)
        opened.append(viewer := Viewer(browser, path, **options).settle())
        return viewer

    yield open_report
    assert [fault for viewer in opened for fault in viewer.faults] == []
