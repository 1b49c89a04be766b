import json
import subprocess
from pathlib import Path

import pytest

from backends.toolchains.places import find_tool
from tests.command_line import LANEWISE

HERE = Path(__file__).parent
SOURCE = """#include <hip/hip_runtime.h>
// lanewise: launch <<<1, (32, 32)>>>(x=f32[1024])
__global__ void turn(float* x) {
  /* größe 🚀 */ __shared__ float tile[32][32];
  tile[threadIdx.y][threadIdx.x] = x[threadIdx.y * 32 + threadIdx.x];
  __syncthreads();
  /* é🚀 */ x[threadIdx.y * 32 + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}
"""


@pytest.mark.slow
@pytest.mark.needs("neovim/bin/nvim")
def test_a_diagnostic_and_its_fix_land_rightly_after_non_ascii_text(lanewise):
    path = lanewise.write("né.hip", SOURCE)
    set_up = HERE.parents[1] / "editor-client/neovim/lanewise.lua"
    command = [find_tool("neovim/bin/nvim"), "--clean", "-l", HERE / "use_neovim.lua", LANEWISE, set_up, path]
    seen = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    marked = "tile[threadIdx.x][threadIdx.y]"
    assert seen == {"filetype": "hip", "encoding": "utf-8", "code": "bank-conflict", "marked": marked}
    assert path.read_text() == SOURCE.replace("[32][32]", "[32][33]")
