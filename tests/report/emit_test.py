"""`report --emit`, read back by real parsers. tests/node has the programs that apply the formats."""

import json
import os
import pathlib
import re
import subprocess
import tempfile
import unittest
from typing import Any
from xml.etree import ElementTree

import yaml  # type: ignore[import-untyped]
from saved_curves import (
    FULL,
    WAY_BYTES,
    l3_domain,
    machine,
    recording,
    resctrl_class,
    service,
)

FORMATS = ("sh", "systemd", "goresctrl", "libvirt", "oci", "pqos")
REDIS = service("redis.service", "system.slice/redis.service")
POD = service("shop/db", "kubepods/pod" + "a" * 32, pod="db")
VM = service("shop", r"machine.slice/machine-qemu\x2d2\x2dshop.scope")
HOG = service("hog", "batch/hog", ways=0)
GONE = 2**22 + 1  # This is above the highest id of a thread.
CAPPED = {"caps": ["MB:0=30"]}
AMD = machine(
    resctrl_class("", ["L3:0=ff;1=ff", "MB:0=2048;1=2048"]),
    mb={"unit": "eighths", "minimum": 0, "granularity": 1, "unlimited": 2048},
)
CDP = machine(
    resctrl_class("", ["L3CODE:0=ff;1=ff", "L3DATA:0=ff;1=ff", FULL[1]]),
    l3_resources=["L3CODE", "L3DATA"],
)
# The shell would make the file `pwned` of these, if it took any part of them for code.
ODD = """-x --> ---y ]]> <a&b> %n $HOME $(touch pwned) `touch pwned` ' " \\ *: {a} # é ;END"""
WORSE = ODD + "\nEND\ntouch pwned\n\x1b[2J\\"


def limits(lines: list[str]) -> dict[tuple[str, int], int]:
    return {
        (resource, int(domain)): int(value, 10 if resource == "MB" else 16)
        for resource, values in (line.split(":") for line in lines)
        for domain, value in (item.split("=") for item in values.split(";"))
    }


def commands_in(comment: str) -> list[str]:
    return re.findall(r"^#? +((?:echo|rmdir) .*)$", comment, re.MULTILINE)


class Case(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = pathlib.Path(folder.name)

    def run_here(self, *command: str, text: str = "", status: int = 0) -> str:
        done = subprocess.run(
            command,
            input=text,
            capture_output=True,
            text=True,
            cwd=self.root,
            check=False,
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        self.assertFalse((self.root / "pwned").exists())
        if status != 0:
            self.assertEqual(done.stdout, "")
        return done.stderr if status else done.stdout

    def save(self, layout: Any, *workloads: Any) -> None:
        (self.root / "size.rdt").write_text(recording(layout, *workloads))

    def report(self, *options: str, status: int = 0) -> str:
        program = os.environ["RDT_TRACE"]
        return self.run_here(program, "report", "size.rdt", *options, status=status)

    def emit(self, name: str) -> str:
        return self.report("--emit", name)

    def planned(self) -> dict[str, dict[tuple[str, int], int]]:
        """Returns the limits of every class under the plan, with those of the services first."""
        records = map(json.loads, self.report("-j").splitlines())
        plan = next(it for it in records if it["type"] == "plan")
        classes: dict[str, dict[tuple[str, int], int]] = {}
        for it in plan["classes"] + plan["machine"]["classes"]:
            classes.setdefault(it["name"], limits(it["schemata"]))
        return classes

    def assert_refused(self, name: str, reason: str) -> None:
        error = self.report("--emit", name, status=2)
        self.assertIn(f"cannot write the plan as {name}", error)
        self.assertIn(reason, error)


class EveryFormat(Case):
    def test_says_how_to_apply_and_undo(self) -> None:
        self.save(machine(), REDIS)
        for name in FORMATS:
            self.assertRegex(self.emit(name).lower(), r"(?s)to.apply.*to.undo", name)

    def test_scripts_pass_shellcheck(self) -> None:
        self.save(machine(), REDIS, HOG, service("job", "12,34", "process", ways=2))
        for name in ("sh", "systemd", "pqos"):
            (self.root / name).write_text(self.emit(name))
        self.run_here("shellcheck", "--severity=warning", "sh", "systemd", "pqos")

    def test_the_default_fits_the_target(self) -> None:
        for layout, workloads, name in (
            (machine(), [REDIS], "systemd"),
            (machine(), [REDIS, HOG], "systemd"),
            (machine(), [POD], "goresctrl"),
            (machine(), [POD, HOG], "sh"),
            (AMD, [POD], "sh"),
            (machine(), [VM], "libvirt"),
            (machine(), [service("100", "qemu.slice/100.scope")], "sh"),
            (machine(), [service("a", "user.slice/user@1.service/a.service")], "sh"),
            (machine(), [service("job", "12", "process")], "sh"),
        ):
            self.save(layout, *workloads)
            self.assertEqual(self.emit("auto"), self.emit(name), workloads)

    def test_a_plan_that_no_machine_could_give_is_refused(self) -> None:
        for layout, workload, reason in (
            (
                machine(resctrl_class(""), resctrl_class("../x")),
                REDIS,
                "would not take",
            ),
            (machine(), service("a", "../../etc"), "leads out"),
            (machine(resctrl_mount="-rf"), REDIS, "not absolute"),
        ):
            self.save(layout, workload)
            self.assertIn(reason, self.report("--emit", "sh", status=2))


class Goresctrl(Case):
    def classes(self) -> Any:
        (partition,) = yaml.safe_load(self.emit("goresctrl"))["partitions"].values()
        self.assertEqual(partition["l3Allocation"], "100%")
        return partition["classes"]

    def test_lists_every_class_with_its_masks(self) -> None:
        others = [resctrl_class(name) for name in ("", "null", ODD)]
        self.save(machine(*others), POD, HOG | CAPPED)
        classes = self.classes()
        planned = self.planned()
        self.assertEqual(len(classes), 5)
        for name, wanted in planned.items():
            masks = classes[name or "system/default"]["l3Allocation"]
            for l3 in (0, 1):
                self.assertEqual(int(masks[str(l3)]["unified"], 16), wanted["L3", l3])
        caps = classes["for-hog"]["mbAllocation"]
        self.assertEqual(caps, {"all": ["100%"], "0": ["30%"]})

    def test_gives_code_and_data_their_masks(self) -> None:
        self.save(CDP, POD)
        masks = self.classes()["system/default"]["l3Allocation"]["0"]
        for kind in ("code", "data"):
            wanted = self.planned()[""]["L3" + kind.upper(), 0]
            self.assertEqual(int(masks[kind], 16), wanted)

    def test_annotates_a_pod_or_one_container(self) -> None:
        target = f"{POD['monitor']['target']}/{'b' * 64}"
        for workload, key in (
            (POD, "pod"),
            (service("c", target, pod=WORSE, container=ODD), "container." + ODD),
        ):
            self.save(machine(), workload)
            lines = re.findall(r"#   (annotations:\n)#(.*)", self.emit("goresctrl"))
            self.assertEqual(
                yaml.safe_load("".join(lines[0]))["annotations"],
                {"rdt.resources.beta.kubernetes.io/" + key: next(iter(self.planned()))},
            )

    def test_refuses_what_it_would_get_wrong(self) -> None:
        self.save(AMD, POD)
        self.assert_refused("goresctrl", "on AMD")
        for other, reason in (
            (resctrl_class("odd", ["L3:0=c0;1=a5", FULL[1]]), "contiguous"),
            (resctrl_class("lock", ["L3:1=1"], mode="pseudo-locked"), "pseudo-locked"),
        ):
            self.save(machine(resctrl_class("", ["L3:0=ff;1=fe", FULL[1]]), other), POD)
            self.assert_refused("goresctrl", reason)


class Libvirt(Case):
    def as_libvirt_reads(self, cputune: ElementTree.Element) -> ElementTree.Element:
        """Checks it against libvirt's schema, and returns what libvirt's own parser makes of it."""
        (self.root / "vm.xml").write_text(
            "<domain type='test'><name>shop</name><memory>1024</memory><vcpu>4</vcpu>"
            f"{ElementTree.tostring(cputune, 'unicode')}<os><type>hvm</type></os></domain>"
        )
        schema = "/usr/share/libvirt/schemas/domain.rng"
        self.run_here("xmllint", "--noout", "--relaxng", schema, "vm.xml")
        virsh = ("virsh", "-q", "-c", "test:///default", "define vm.xml; dumpxml shop")
        return ElementTree.fromstring(self.run_here(*virsh))

    def sizes(self, domain: ElementTree.Element) -> list[tuple[str, str, int]]:
        unit = {"B": 1, "KiB": 2**10, "MiB": 2**20}
        caches = (it.attrib for it in domain.iterfind("cputune/cachetune/cache"))
        return [
            (it["id"], it["type"], int(it["size"]) * unit[it["unit"]]) for it in caches
        ]

    def test_sizes_and_caps_cover_every_vcpu(self) -> None:
        self.save(machine(), VM | CAPPED)
        domain = self.as_libvirt_reads(ElementTree.fromstring(self.emit("libvirt")))
        self.assertEqual(self.sizes(domain), [("0", "both", 3 * WAY_BYTES)])
        tunings = domain.findall("cputune/*")
        self.assertEqual([it.get("vcpus") for it in tunings], ["0-3", "0-3"])
        caps = [it.attrib for it in domain.iterfind("cputune/memorytune/node")]
        self.assertEqual(caps, [{"id": "0", "bandwidth": "30"}])

    def test_sizes_are_of_the_whole_l3_for_code_and_data(self) -> None:
        self.save(CDP | {"domains": [l3_domain(0, 2), l3_domain(1, 2)]}, VM)
        domain = self.as_libvirt_reads(ElementTree.fromstring(self.emit("libvirt")))
        wanted = [("0", kind, 6 * WAY_BYTES) for kind in ("code", "data")]
        self.assertEqual(self.sizes(domain), wanted)

    def test_several_machines_keep_their_names(self) -> None:
        self.save(machine(), service(ODD, "a", ways=2), VM | {"ways": 2})
        domains = ElementTree.fromstring(self.emit("libvirt"))
        self.assertEqual([it.findtext("name") for it in domains], [ODD, "shop"])
        for cputune in domains.iterfind("domain/cputune"):
            sizes = self.sizes(self.as_libvirt_reads(cputune))
            self.assertEqual(sizes, [("0", "both", 2 * WAY_BYTES)])

    def test_refuses_what_it_would_get_wrong(self) -> None:
        self.save(machine(), VM | {"ways": 0})
        self.assert_refused("libvirt", "shares ways of L3 0 with the default class")
        self.save(AMD, VM | CAPPED)
        self.assert_refused("libvirt", "only in percent")


class OciAndPqos(Case):
    def test_intel_rdt_has_the_whole_schemata(self) -> None:
        self.save(machine(), service(ODD, "a"), HOG | CAPPED)
        configs = json.loads(self.emit("oci"))
        self.assertEqual(configs[0]["annotations"]["rdt-trace.workload"], ODD)
        self.assertEqual(len(configs), 2)
        for rdt in (it["linux"]["intelRdt"] for it in configs):
            lines = [rdt["l3CacheSchema"], rdt["memBwSchema"]]
            self.assertEqual(limits(lines), self.planned()[rdt["closID"]])

    def test_pqos_refuses_classes_that_are_not_its_own(self) -> None:
        self.save(machine(resctrl_class(""), resctrl_class("gold")), REDIS)
        self.assert_refused("pqos", "while the class gold exists")

    def test_pqos_goes_on_after_a_thread_that_has_ended(self) -> None:
        (self.root / "web").mkdir()
        (self.root / "web/cgroup.threads").write_text(f"{GONE}\n{os.getpid()}\n")
        self.save(machine(cgroup_mount=str(self.root)), service("web", "web"))
        mock = f'pqos() {{ case $3 in *{GONE}*) return 1 ;; esac; echo "$3"; }}\n'
        given = self.run_here("sh", text=mock + self.emit("pqos")).splitlines()
        self.assertEqual(given[-2], f"pid:1={os.getpid()}")
        self.assertIn("is applied", given[-1])

    def test_a_limit_that_has_no_setting_is_not_dropped(self) -> None:
        gold = resctrl_class("COS1", [*FULL, "L2:0=3"])
        layout = machine(resctrl_class("", [*FULL, "L2:0=f"]), gold)
        self.save(layout, REDIS | {"class": "COS1"})
        for name in ("libvirt", "oci", "pqos"):
            self.assert_refused(name, "L2 limit")


class Names(Case):
    """Runs the commands on ordinary folders, in which the plan borrows a class with an odd name."""

    def setUp(self) -> None:
        super().setUp()
        self.resctrl = self.root / ODD / "resctrl"
        self.own = self.resctrl / ODD
        for folder, tasks in ((self.resctrl, f"{os.getpid()}\n"), (self.own, "")):
            folder.mkdir(parents=True)
            files = {"schemata": "L3:0=ff\n", "mode": "shareable\n", "cpus_list": "\n"}
            for name, text in (files | {"tasks": tasks}).items():
                (folder / name).write_text(text)
        (self.root / ODD / ODD).mkdir()
        (self.root / ODD / ODD / "cgroup.threads").write_text(f"{os.getpid()}\n")
        self.layout = machine(
            resctrl_class("", ["L3:0=ff"]),
            resctrl_class(ODD, ["L3:0=ff"], has_tasks=False),
            resctrl_mount=str(self.resctrl),
            cgroup_mount=str(self.root / ODD),
            domains=[l3_domain(0)],
            free_classes=0,
        )
        self.save(self.layout, service(WORSE, ODD))

    def assert_masks(self, applied: bool) -> None:
        for name, wanted in self.planned().items():
            lines = (self.resctrl / name / "schemata").read_text().split()
            self.assertNotEqual(wanted, limits(["L3:0=ff"]))
            self.assertEqual(limits(lines), wanted if applied else limits(["L3:0=ff"]))

    def test_in_the_shell_script(self) -> None:
        for shell in ("dash", "bash"):
            self.assertIn("is applied", self.run_here(shell, text=self.emit("sh")))
            self.assert_masks(applied=True)
            self.assertEqual((self.own / "tasks").read_text(), f"{os.getpid()}\n")
            (self.own / "tasks").write_text("")
            said = self.run_here(shell, "-s", "undo", text=self.emit("sh"))
            self.assertEqual(said, "The partition is undone.\n")
            self.assert_masks(applied=False)

    def test_in_the_other_scripts(self) -> None:
        (self.root / "script").write_text(self.emit("systemd"))
        self.run_here("sh", "script", "start")
        self.assert_masks(applied=True)
        self.save(machine(), service(WORSE, WORSE))
        for name in ("sh", "systemd", "pqos"):
            text = self.emit(name)
            self.assertNotIn("\x1b", text)
            error = self.run_here("sh", "-s", "nonsense", text=text, status=1)
            self.assertIn("give no argument", error)

    def test_in_json_and_in_comments(self) -> None:
        prepare = json.loads(self.emit("oci"))["annotations"]["rdt-trace.prepare"]
        self.run_here("sh", "-ec", prepare)
        self.assert_masks(applied=True)
        self.assertEqual(list(yaml.safe_load(self.emit("goresctrl"))), ["partitions"])
        self.run_here("sh", "-ec", "\n".join(commands_in(self.emit("goresctrl"))))
        self.assert_masks(applied=False)

    def test_in_an_xml_comment(self) -> None:
        self.layout["classes"][1]["has_tasks"] = True
        self.save(self.layout | {"free_classes": 1}, service(WORSE, ODD))
        text = self.emit("libvirt")
        self.assertEqual(ElementTree.fromstring(text).tag, "cputune")
        before, after = text.split("To undo")
        for part, masks in (
            (before, self.planned()[ODD]),
            (after, limits(["L3:0=ff"])),
        ):
            self.run_here("sh", "-ec", "\n".join(commands_in(part)))
            self.assertEqual(limits((self.own / "schemata").read_text().split()), masks)


if __name__ == "__main__":
    unittest.main()
