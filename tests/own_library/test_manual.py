"""Follows docs/own-library.md."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "own-library.md").read_text()
LIBRARY = """
struct CUstream_st;
#include "my.h"
#include <stdlib.h>
struct my_queue { float first; };
my_status my_create(my_queue **queue) { return !(*queue = malloc(sizeof **queue)); }
void my_destroy(my_queue *queue) { free(queue); }
my_status my_push(my_queue *queue, const float *values, int count) {
    queue->first = *values;
    return count != 2;
}
my_status my_pop(my_queue *queue, float *value) { return *value = queue->first, MY_OK; }
"""


def block(label):
    return re.search(rf"```{label}\n(.*?)```", PAGE, re.DOTALL)[1]


@pytest.mark.matrix
def test_the_walk_through_works_as_written(tmp_path):
    (tmp_path / "my.h").write_text(block("c my.h"))
    (tmp_path / "my.rules").write_text(block("rules my.rules"))
    (tmp_path / "my.c").write_text(LIBRARY)
    (tmp_path / "use.py").write_text(block("python"))
    tools = [Path(os.environ["CUBIND_GEN"]).parent, Path(sys.executable).parent, os.environ["PATH"]]
    environment = os.environ | {
        "PATH": os.pathsep.join(map(str, tools)),
        "PYTHONPATH": "site",
        "LD_LIBRARY_PATH": ".",
    }
    pip_into_site = 'pip() { command pip "$@" --no-deps --target site; }'
    script = f"{pip_into_site}\ncc -shared -fPIC my.c -o libmy.so\n{block('sh')}python use.py"
    result = subprocess.run(
        ["sh", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert result.stdout.endswith("\n1.5\n"), result.stdout + result.stderr
