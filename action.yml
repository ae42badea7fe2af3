name: presync
description: Check a pull request to an Argo CD or Flux repository, and keep one comment on it up to date.

inputs:
  path:
    description: The entry point. Without it, presync finds the entry points.
    default: ""
  base:
    description: The revision to compare with.
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
  arguments:
    description: More arguments for `presync plan`, one on each line.
    default: ""
  fail-on:
    description: The mildest decision that fails the job, `block` or `warn`.
    default: block
  token:
    description: A token that may write comments. Leave it empty for no comment.
    default: ${{ github.token }}
  install:
    description: Whether to install presync. With `false`, it must be on PATH.
    default: "true"

outputs:
  result:
    description: The file with the JSON output, for `presync report`.
    value: ${{ steps.plan.outputs.result }}

runs:
  using: composite
  steps:
    - name: Install presync
      shell: bash
      env:
        INSTALL: ${{ inputs.install }}
      run: |
        [ "$INSTALL" = true ] || exit 0
        python3 -m venv "$RUNNER_TEMP/presync"
        "$RUNNER_TEMP/presync/bin/pip" install --quiet -c "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
        mkdir -p "$RUNNER_TEMP/presync-bin"
        ln -sf "$RUNNER_TEMP/presync/bin/presync" "$RUNNER_TEMP/presync-bin/presync"
        echo "$RUNNER_TEMP/presync-bin" >> "$GITHUB_PATH"

    - name: Plan
      id: plan
      shell: bash
      env:
        ENTRY: ${{ inputs.path }}
        BASE: ${{ inputs.base }}
        EVENT_BASE: ${{ github.event.pull_request.base.sha }}
        ARGUMENTS: ${{ inputs.arguments }}
      run: |
        mapfile -t arguments < <(printf '%s\n' "$ARGUMENTS" | sed '/^[[:space:]]*$/d')
        result=$(mktemp "$RUNNER_TEMP/presync-XXXXXX.json")
        # A pull request is checked out merged into its base branch, which may have moved since the event.
        if [ "$GITHUB_EVENT_NAME" = pull_request ] && [ "$(git rev-parse HEAD)" = "$GITHUB_SHA" ] \
          && [ "$BASE" = "$EVENT_BASE" ]; then
          BASE=$(git cat-file commit HEAD | sed -n '/^parent /{s///p;q}')
        fi
        if [ -n "$BASE" ] && [ ! -d "$BASE" ] && ! git cat-file -e "$BASE^{commit}" 2>/dev/null; then
          git fetch --quiet --depth=1 origin "$BASE"
        fi
        presync plan ${BASE:+"--base=$BASE"} "${arguments[@]}" --output=json -- ${ENTRY:+"$ENTRY"} > "$result" || [ -s "$result" ]
        presync report "$result" --output=markdown >> "$GITHUB_STEP_SUMMARY" || true
        echo "result=$result" >> "$GITHUB_OUTPUT"

    - name: Comment
      shell: bash
      env:
        RESULT: ${{ steps.plan.outputs.result }}
        PRESYNC_FORGE_TOKEN: ${{ inputs.token }}
      run: |
        [ -n "$PRESYNC_FORGE_TOKEN" ] && [[ "$GITHUB_EVENT_NAME" = pull_request* ]] || exit 0
        # The token of a pull request from a fork cannot write.
        presync report "$RESULT" --comment || echo "::warning::presync wrote no comment. The job's summary has it."

    - name: Decide
      shell: bash
      env:
        RESULT: ${{ steps.plan.outputs.result }}
        FAIL_ON: ${{ inputs.fail-on }}
      run: presync report "$RESULT" --output=github --fail-on="$FAIL_ON"
