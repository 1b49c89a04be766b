"""What is ported as it stands, and may not mean on this chip what it meant."""

import re
from bisect import bisect_left

from lanewise.chips import Gpu
from porting.cuda_to_hip.costs import tell_of_software_texture
from porting.cuda_to_hip.draft import Draft
from porting.cuda_to_hip.spin_locks import flag_spin_locks
from porting.cuda_to_hip.support import stand_ins

_SAMPLING = re.compile(
    r"(tex|surf)([123]D|Cubemap)(fetch|Layered|Lod|Grad|gather|read|write)*|cudaMallocMipmappedArray"
)
_FP8_WORDS = ("__nv_fp8", "__NV_E4M3", "__NV_E5M2", "CUDA_R_8F_")
_XORWOW = re.compile(r"curandState(XORWOW)?(_t)?|CURAND_RNG_PSEUDO_(DEFAULT|XORWOW)")


def flag_hazards(draft: Draft, chip: Gpu) -> None:
    for index in draft.find(*(word for word in draft.words if chip.has_fnuz_fp8 and word.startswith(_FP8_WORDS)))[:1]:
        draft.report(
            index,
            f"FP8 keeps CUDA's formats, but {chip.name} has others (FNUZ: E4M3 reaches 240 and not 448, "
            "with no negative zero), and HIP 6 refuses CUDA's there in device code. To use its hardware, take "
            "`__hip_fp8_e4m3_fnuz` or `__hip_fp8_e5m2_fnuz`, and convert stored data and scales.",
            "fp8-format",
            "warning",
        )
    for index in draft.find(*filter(_XORWOW.fullmatch, draft.words))[:1]:
        message = "rocRAND seeds XORWOW in its own way, so on AMD the same seed gives other numbers than cuRAND's."
        draft.report(index, message, "other-random-numbers", "warning")
    _flag_launches_on_device(draft)
    flag_spin_locks(draft)
    if not chip.has_textures:
        _flag_textures(draft, chip)


def _flag_textures(draft: Draft, chip: Gpu) -> None:
    for index in draft.find(*filter(_SAMPLING.fullmatch, draft.words)):
        name = draft.code.at(index)
        if draft.code.at(index + 1) not in ("(", "<"):
            continue
        if name in stand_ins():
            tell_of_software_texture(draft, index, chip)
        else:
            draft.report(
                index, f"{chip.name} has no texture unit, and `{name}` has no stand-in. Use `tex2D`, or loads."
            )


def _flag_launches_on_device(draft: Draft) -> None:
    code = draft.code
    launches = draft.find("<<<")
    for index in draft.find("__global__") if launches else ():
        while code.at(index) not in ("", ";", "{", "\n"):
            index = max(index, code.partners.get(index, index)) + 1
        body = range(index, code.partners.get(index, index))
        for launch in launches[bisect_left(launches, body.start) : bisect_left(launches, body.stop)]:
            draft.report(
                launch,
                "AMD GPUs cannot launch a kernel from a kernel. Launch it from the host, or make it `__device__`.",
            )
