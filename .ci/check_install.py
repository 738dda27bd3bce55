"""Install eigenlens without its extras, outside the checkout, and run each command.

python .ci/check_install.py wheel    from a wheel built here
python .ci/check_install.py git      from this repository's last commit, by its git URL
"""

import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
IMAGES = """
from PIL import Image
for level in range(3):
    Image.frombytes("L", (2, 2), bytes([level, 9, 0, 4 * level])).save(f"images/{level}.png")
"""
COMMANDS = [
    "fit table.csv -k 2 --model model.npz",
    "transform model.npz table.csv -o scores.parquet",
    "reconstruct model.npz scores.parquet --from-scores -o rebuilt.npy",
    "fit rebuilt.npy",
    "fit table.csv --method kernel",
    "fit table.csv --method ica",
    "fit table.csv --method hebbian",
    "outliers penguins.csv",
    "impute table.csv -o filled.csv",
    "fit penguins.csv --report report.html",
    "cluster penguins.csv --clusters 3",
    "faces fit images --model faces.npz --pictures faces.png",
    "faces match faces.npz images/0.png",
    "reconstruct faces.npz images -o rebuilt",
]


def main(origin):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        venv.create(folder / ".venv", with_pip=True)
        programs = folder / ".venv" / ("Scripts" if os.name == "nt" else "bin")

        def run(program, *arguments):
            subprocess.run([programs / program, *arguments], cwd=folder, check=True)

        package = f"git+{ROOT.as_uri()}"
        if origin == "wheel":
            run("python", "-m", "pip", "wheel", "--quiet", "--no-deps", ROOT)
            [package] = folder.glob("*.whl")
        run("python", "-m", "pip", "install", "--quiet", "--no-compile", package)
        (folder / "table.csv").write_text("name,a,b\nw,4,2\nx,-4,0\ny,2,0\nz,-2,-2\n")
        shutil.copy(ROOT / "examples/penguins.csv", folder)
        (folder / "images").mkdir()
        run("python", "-c", IMAGES)
        for command in COMMANDS:
            run("eigenlens", *command.split())
        run("python", "-c", "import eigenlens.readers.excel")
        run(
            "python",
            "-c",
            "import eigenlens as e; e.choose_k(e.read('penguins.csv')).table.to_frame()",
        )
        run(
            "python",
            "-c",
            "import eigenlens as e; e.load('model.npz').transform(e.read('table.csv'))",
        )


if __name__ == "__main__":
    if sys.argv[1:] not in (["wheel"], ["git"]):
        sys.exit(__doc__)
    main(sys.argv[1])
