"""The README's picture."""

import subprocess
import sys
from xml.etree import ElementTree

from scripts.picture.svg import CELL_WIDTH
from tests.support.releases import NEOVIMS


def test_the_scene_plays_and_its_words_stand_on_their_cells(tmp_path):
    target = tmp_path / "screen.svg"
    subprocess.run([sys.executable, "-I", "-m", "scripts.picture.scene", NEOVIMS[-1], target], check=True, timeout=90)
    words = {word.text: word for word in ElementTree.parse(target).iterfind(".//{*}text")}
    assert {"approve file", "needs your approval", "Waiting for your approval"} <= words.keys()
    # After two columns of signs, four of numbers and four of indentation.
    place = words["cost = subtotal(items)"].attrib
    assert (int(place["x"]), int(place["textLength"])) == (10 * CELL_WIDTH, 22 * CELL_WIDTH)
    assert "/var/tmp" not in target.read_text()
