# Measures the branch that it is started on, and proposes the results as that branch's baselines.
name: renew baselines

on:
  workflow_dispatch:
    inputs:
      reason:
        description: Why the baselines change. Reviewers read this.
        type: string
        required: true

permissions:
  contents: read

concurrency:
  group: renew-${{ github.ref }}

jobs:
  matrix:
    uses: ./.github/workflows/matrix.yml
    with:
      trusted: true
      repeats: 5
      peer: aten

  propose:
    needs: matrix
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write # for the new branch
      pull-requests: write # for the pull request
    env:
      REASON: ${{ inputs.reason }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v8
        with:
          pattern: results-*
          path: ${{ runner.temp }}/results
      - run: pip install --quiet .
      - name: Accept the results, and check that none is missing
        env:
          EXPECT: ${{ needs.matrix.outputs.expect }}
        run: |
          mapfile -d '' files < <(find "$RUNNER_TEMP/results" -name results.json -print0 | sort -z)
          gfxgate baseline accept "${files[@]}" --reason "$REASON"
          gfxgate gate "${files[@]}" --expect "$EXPECT" --require ck --base HEAD --github --out gfxgate-out
      - name: Open a pull request
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          git add baselines
          if git diff --cached --quiet; then
            echo "The baselines already hold these results."
            exit 0
          fi
          branch=baselines/$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT
          git -c user.name='github-actions[bot]' -c user.email='github-actions[bot]@users.noreply.github.com' \
            commit --quiet -m "Renew the baselines" -m "$REASON"
          git -c credential.helper='!gh auth git-credential' push --quiet origin "HEAD:refs/heads/$branch"
          gh pr create --base "$GITHUB_REF_NAME" --head "$branch" \
            --title "Renew the baselines of $GITHUB_REF_NAME" --body-file gfxgate-out/summary.md
