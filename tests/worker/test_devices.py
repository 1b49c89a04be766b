import os

from backends.worker.devices import accelerators


def test_each_vendors_driver_is_read(tmp_path, monkeypatch):
    files = {
        "class/kfd/kfd/topology/nodes/0/properties": "cpu_cores_count 8\ngfx_target_version 0\n",
        "class/kfd/kfd/topology/nodes/1/properties": "simd_count 416\ngfx_target_version 90010\n",
        "class/kfd/kfd/topology/nodes/2/properties": "gfx_target_version 110000\n",
        "bus/pci/devices/0/vendor": "0x1ae0\n",
        "bus/pci/devices/0/device": "0x006f\n",
        "bus/pci/devices/1/vendor": "0x1ae0\n",
        "bus/pci/devices/1/device": "0x0042\n",
        "nvidia-smi": "#!/bin/sh\necho 9.0; echo 10.3\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert accelerators(tmp_path) == ("sm_90", "sm_103", "gfx90a", "gfx1100", "v6e")
