"""Enough of GitHub Actions to run this project's workflows: their own commands, conditions and wiring.

Actions from GitHub are played by a few lines each. `mocks` is a folder that goes first on PATH.
"""

import fnmatch
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import yaml

from support.repositories import environment

_TOKEN = re.compile(r"'[^']*'|&&|\|\||!=|!|[A-Za-z_][\w.*-]*")
_OPERATORS = {"&&": " and ", "||": " or ", "!": " not ", "!=": "!="}
_EXPRESSION = re.compile(r"\$\{\{(.*?)\}\}", re.DOTALL)
_NO_EFFECT = ("actions/setup-python@", "actions/cache@")


def _look_up(value, keys):
    if not keys or value is None:
        return value
    if keys[0] == "*":
        return [_look_up(item, keys[1:]) for item in value.values()]
    return _look_up(value.get(keys[0]), keys[1:])


def evaluate(expression, context):
    functions = {
        "always": lambda: True,
        "cancelled": lambda: False,
        "fromJSON": json.loads,
        "join": lambda items, separator: separator.join(items),
        "startsWith": str.startswith,
    }

    def translate(found):
        token = found[0]
        if token.startswith("'") or token in functions:
            return token
        return _OPERATORS.get(token) or repr(_look_up(context, token.split(".")))

    return eval(f"({_TOKEN.sub(translate, expression)})", functions)


def expand(value, context):
    if isinstance(value, dict):
        return {key: expand(item, context) for key, item in value.items()}
    if isinstance(value, list):
        return [expand(item, context) for item in value]
    if not isinstance(value, str):
        return value
    if value.count("${{") == 1 and (whole := _EXPRESSION.fullmatch(value)):
        return evaluate(whole[1], context)
    return _EXPRESSION.sub(lambda found: str(evaluate(found[1], context) or ""), value)


def _is_due(item, context, all_well):
    condition = item.get("if", "'yes'").removeprefix("${{").removesuffix("}}")
    return (all_well or re.search(r"always\(|cancelled\(", condition)) and evaluate(condition, context)


def _inputs(declared, given, context):
    return {name: expand(spec.get("default"), context) for name, spec in declared.items()} | given


class Runner:
    """Runs workflows on the commit that `repository` has checked out."""

    def __init__(self, repository, mocks, github, **variables):
        self.repository, self.github = repository, {"token": "mock", **github}
        self.home = Path(tempfile.mkdtemp(dir=repository.home))
        self.artifacts, self.summary = self.home / "artifacts", self.home / "summary.md"
        self.results, self.log, self.machines = {}, "", []
        self.variables = {
            "PATH": f"{mocks}:{repository.environment()['PATH']}",
            "GITHUB_REPOSITORY": github["repository"],
            "GITHUB_STEP_SUMMARY": self.summary,
            **variables,
        }

    def run(self, name, inputs=None):
        """Returns the workflow's result and outputs, and keeps each job's result in `results`."""
        workflow = yaml.safe_load((self.repository.path / name).read_text())
        call = workflow[True].get("workflow_call", {})  # YAML reads the key `on` as true.
        context = {"github": self.github, "inputs": _inputs(call.get("inputs", {}), inputs or {}, {})}
        jobs = {}
        for key, job in workflow["jobs"].items():
            needs = job.get("needs", [])
            needs = {need: jobs[need] for need in ([needs] if isinstance(needs, str) else needs)}
            jobs[key] = self._job(job, {**context, "needs": needs}, workflow.get("env", {}))
            self.results[key] = jobs[key]["result"]
        outputs = {
            key: expand(spec["value"], {"jobs": jobs}) for key, spec in call.get("outputs", {}).items()
        }
        failed = any(job["result"] == "failure" for job in jobs.values())
        return {"result": "failure" if failed else "success", "outputs": outputs}

    def _job(self, job, context, env):
        if not _is_due(job, context, all(need["result"] == "success" for need in context["needs"].values())):
            return {"result": "skipped"}
        if "uses" in job:
            return self.run(job["uses"], expand(job["with"], context))
        [(axis, values)] = expand(job.get("strategy", {}).get("matrix", {"include": [{}]}), context).items()
        succeeded = []
        for value in values:
            machine = Path(tempfile.mkdtemp(dir=self.home))
            for folder in ("work", "temp"):
                (machine / folder).mkdir()
            matrix = value if axis == "include" else {axis: value}
            here = {**context, "matrix": matrix, "steps": {}, "runner": {"temp": str(machine / "temp")}}
            self.machines.append(expand(job["runs-on"], here))
            succeeded.append(self._steps(job["steps"], here, expand(env | job.get("env", {}), here), machine))
        outputs = expand(job.get("outputs", {}), here)
        return {"result": "success" if all(succeeded) else "failure", "outputs": outputs}

    def _steps(self, steps, context, env, machine):
        all_well = True
        for step in steps:
            if not _is_due(step, context, all_well) or step.get("uses", "").startswith(_NO_EFFECT):
                continue
            if "run" in step:
                succeeded = self._shell(step, context, env | expand(step.get("env", {}), context), machine)
            else:
                succeeded = self._action(step["uses"], expand(step["with"], context), context, env, machine)
            all_well &= succeeded or step.get("continue-on-error", False)
        return all_well

    def _shell(self, step, context, env, machine):
        assert "${{" not in step["run"], "a value must reach a script through its environment"
        output = machine / "output"
        output.write_text("")
        ours = {"GITHUB_OUTPUT": output, "RUNNER_TEMP": machine / "temp", **self.variables}
        done = subprocess.run(
            ["bash", "-e", "-c", step["run"]],
            cwd=machine / "work",
            env=environment(**ours, **{name: "" if value is None else value for name, value in env.items()}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.log += f"$ {step['run']}\n{done.stdout}"
        outputs = dict(line.split("=", 1) for line in output.read_text().splitlines())
        context["steps"][step.get("id")] = {"outputs": outputs}
        return done.returncode == 0

    def _action(self, name, options, context, env, machine):
        work = machine / "work"
        match name.partition("@")[0]:
            case "actions/checkout":
                depth = [] if options.get("fetch-depth") == 0 else ["--depth=1"]
                self.repository.git("clone", "--quiet", *depth, self.repository.path.as_uri(), work)
            case "actions/upload-artifact":
                if not any((work / options["path"]).glob("*")):
                    return options.get("if-no-files-found") != "error"
                shutil.copytree(work / options["path"], self.artifacts / options["name"])
            case "actions/download-artifact":
                for artifact in self.artifacts.glob("*"):
                    if fnmatch.fnmatch(artifact.name, options["pattern"]):
                        shutil.copytree(artifact, work / options["path"] / artifact.name)
            case _:
                action = yaml.safe_load((work / name / "action.yml").read_text())
                inner = {**context, "inputs": _inputs(action["inputs"], options, context), "steps": {}}
                return self._steps(
                    action["runs"]["steps"], inner, {**env, "GITHUB_ACTION_PATH": work / name}, machine
                )
        return True
