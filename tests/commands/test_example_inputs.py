"""Each of the forms in which Python's example inputs are given."""

import pytest

from lanewise.errors import CannotRun
from lanewise.signatures import ArrayExample, Signature, parse_signature

SCALE = "import jax.numpy as jnp\n\ndef scale(x, by=2):\n    return x * by\n"


def test_a_signature_holds_arrays_bounds_and_literals():
    assert parse_signature("f32[], n=3 << 1, x=bf16[n / 2, 2**3], ids=i32[2 * n] < n, mode=('a', True)") == Signature(
        (ArrayExample("float32", ()),),
        {"n": 6, "x": ArrayExample("bfloat16", (3, 8)), "ids": ArrayExample("int32", (12,), 6), "mode": ("a", True)},
    )


@pytest.mark.parametrize(
    "text", ["x=f32[", "x=f32[m]", "x=f32[-1]", "x=f32[1.5]", "x=open('f')", "1) + f(2", "n=1/0", "n=9**9**9"]
)
def test_a_bad_signature_is_refused_and_never_evaluated(text):
    with pytest.raises(CannotRun, match="Cannot read the example inputs"):
        parse_signature(text)


FORMS = {
    "comment": ({"k.py": SCALE.replace("def", "# lanewise: inputs(x=f16[3, 5],\n#   by=4)\ndef")}, [], "float16[3, 5]"),
    "flag": ({"k.py": SCALE}, ["--inputs", "n=4, x=i32[n] < 1"], "int32[4]\n[0 0 0 0]"),
    "jaxbench": ({"k.py": SCALE + "workload = scale\ndef create_inputs():\n    return (jnp.ones(2),)"}, [], "[2. 2.]"),
    "computation": (
        {"k.py": SCALE + "computation = scale\ndef get_inputs():\n    return [jnp.ones(1), 5]"},
        [],
        "[5.]",
    ),
    "model": (
        {
            "k.py": SCALE
            + "class Model:\n    def __init__(self, by): self.by = by\n    def forward(self, x): return x * self.by\n"
            + "def get_init_inputs(): return [7]\ndef get_inputs(): return [jnp.ones(1)]"
        },
        [],
        "[7.]",
    ),
    "function": (
        {
            "k.py": SCALE,
            "data/cases.py": "import numpy as np\ndef small():\n    return (np.ones(1),), {'by': 9}",
            "lanewise.toml": "[cases.small]\nfile = 'k.py'\nfunction = 'data/cases.py::small'",
        },
        ["--trust", "--case", "small"],
        "[9.]",
    ),
    "pytest": (
        {
            "k.py": SCALE,
            "tests/conftest.py": "import pytest\n@pytest.fixture\ndef by():\n    return 6",
            "tests/test_k.py": "from k import jnp, scale\ndef test_it(by):\n    assert scale(jnp.ones(1), by=by) == 0",
            "lanewise.toml": "[cases.seen]\nfile = 'k.py'\ntest = 'tests/test_k.py::test_it'",
        },
        ["--trust"],
        "[6.]",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_the_entry_point_is_called_with_them(lanewise, form):
    files, args, printed = FORMS[form]
    for name, text in files.items():
        lanewise.write(name, text)
    done = lanewise("run", "k.py", "--target", "h100", *args)
    assert printed in done.stdout, done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pkg/sub/kernel.py", "pkg/sub/1.2-kernel.py", "pkg/sub/random.py"])
def test_code_in_a_package_is_imported_from_its_root_and_sees_the_chip(lanewise, name):
    lanewise.write("pkg/__init__.py", "")
    lanewise.write("pkg/config.py", "import jax\nKIND = jax.devices()[0].device_kind")
    lanewise.write(
        name, "from ..config import KIND\n# lanewise: inputs(x=f32[1])\ndef f(x):\n    print(KIND)\n    return x"
    )
    assert "TPU v5 lite" in lanewise("run", name, "--target", "tpu-v5e").stdout
