"""Per-line counts, against the values in the vendors' guides."""

import pytest

from workflows.native.emulating import count_launches

pytestmark = [pytest.mark.needs("c++"), pytest.mark.slow]

SOURCE = """#include "check.h"
__global__ void patterns(const float* in, const float4* wide, float* out) {
  __shared__ float tile[64][64], padded[64][65];
  __shared__ float4 vectors[64];
  int t = threadIdx.x;
  float sum = in[t];  // coalesced
  sum += in[t + 1];  // offset
  sum += in[2 * t + 128];  // stride 2
  sum += in[64 * t + 256];  // stride 64
  sum += in[8191];  // uniform
  vectors[t] = wide[t];  // wide
  for (int row = 0; row < 64; row++) tile[row][t] = padded[row][t] = sum;  // rows
  __syncthreads();
  sum += tile[t][0];  // column
  sum += padded[t][0];  // padded column
  sum += tile[5][5];  // broadcast
  sum += (&tile[0][0])[2 * t + 1024];  // shared stride 2
  for (int i = 0; i < 2; i++)
    if (t % 4 == i) out[t] = sum + vectors[0].x;  // quarter
}
int main() { patterns<<<2, 64>>>(managed<float>(8192), managed<float4>(64), managed<float>(64)); }
"""


@pytest.mark.parametrize(
    ("chip", "sectors", "conflicts"),
    [
        ("h100", [4, 5, 8, 32, 1, 16], [1, 1, 32, 1, 1, 2]),
        ("mi300x", [2, 3, 4, 64, 1, 8], [1, 1, 32, 1, 1, 2]),
        ("mi355x", [2, 3, 4, 64, 1, 8], [1, 1, 64, 1, 1, 2]),
    ],
)
async def test_sectors_conflicts_and_active_lanes(program, workspace, chip, sectors, conflicts):
    target = workspace.settings.named(chip)
    counts = (await count_launches(program(SOURCE), target, (), workspace, workspace.settings.limits.seconds)).counts
    by_label = {(SOURCE.splitlines()[each.span.line - 1].partition("// ")[2], each.space): each for each in counts}

    loads = [by_label[label, "global"] for label in ("coalesced", "offset", "stride 2", "stride 64", "uniform", "wide")]
    assert [each.transactions / each.requests for each in loads] == sectors
    labels = ("wide", "rows", "column", "padded column", "broadcast", "shared stride 2")
    assert [
        by_label[label, "shared"].transactions / by_label[label, "shared"].ideal_transactions for label in labels
    ] == conflicts
    quarter = by_label["quarter", "global"]
    assert (quarter.requests, quarter.active_lanes / quarter.requests) == (256 / target.gpu.lanes, target.gpu.lanes / 4)
