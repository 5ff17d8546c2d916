"""Stands in for `gh`. The pull request's comments, and the pull requests opened, are files in $MOCKS."""

import json
import os
import re
import sys
from pathlib import Path


def main(arguments):
    folder = Path(os.environ["MOCKS"])
    if os.environ.get("READ_ONLY_TOKEN") and "--method" in arguments:
        sys.exit("HTTP 403")
    store = folder / "comments.json"
    comments = json.loads(store.read_text())
    match arguments:
        case ["api", "--paginate", "repos/owner/name/issues/7/comments", "--jq", query]:
            marker = re.search(r'startswith\("(.*?)"\)', query)[1]
            print(*(number for number, body in enumerate(comments) if body.startswith(marker)), sep="\n")
        case [
            "api",
            "--silent",
            "--method",
            "POST",
            "repos/owner/name/issues/7/comments",
            "--raw-field",
            body,
        ]:
            comments.append(body.removeprefix("body="))
        case ["api", "--silent", "--method", "PATCH", address, "--raw-field", body]:
            comments[int(address.removeprefix("repos/owner/name/issues/comments/"))] = body.removeprefix(
                "body="
            )
        case ["pr", "create", "--base", base, "--head", head, "--title", _, "--body-file", file]:
            (folder / "pull.json").write_text(json.dumps([base, head, Path(file).read_text()]))
        case _:
            sys.exit(f"unexpected: gh {arguments}")
    store.write_text(json.dumps(comments))


if __name__ == "__main__":
    main(sys.argv[1:])
