import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits

EXAMPLES = Path(__file__).parents[1] / "examples"
SAYS = {
    "table_to_report": "Grouping by species",
    "digits": r"Noise: 4\.00, and 2\.",
    "eigenfaces": r"Recognised: [89]\d\..*\n.* hold 9\d\..*\n.* hold \d\d?\.",
    "circles": "KernelPCA: one cut sorts 100%",
    "unmixing": "FastICA: the worst signal correlates at (1.00|0.99)",
    "topics": r"PC\d: .*filter",
}


def write_digits(folder):
    """Handwritten digits stand in for people, since no faces install with the dependencies."""
    digits = load_digits()
    for at in range(300):
        (own := folder / str(digits.target[at])).mkdir(parents=True, exist_ok=True)
        Image.fromarray((15 * digits.images[at]).astype(np.uint8)).resize((16, 16)).save(
            own / f"{at}.png"
        )


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_an_example_runs(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(script)])
    if script.stem == "eigenfaces":
        write_digits(tmp_path / "people")
        sys.argv.append("people")
    runpy.run_path(str(script), run_name="__main__")
    said = capsys.readouterr().out
    assert re.search(SAYS[script.stem], said)
    assert Path(said.split()[-1]).stat().st_size > 1000
