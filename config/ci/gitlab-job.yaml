# Include in .gitlab-ci.yml. PRESYNC_IMAGE is your build of presync's image. For the comment, set
# PRESYNC_FORGE_TOKEN to a project access token with the scope `api`.
presync:
  image:
    name: $PRESYNC_IMAGE
    entrypoint: [""]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    PRESYNC_CACHE: $CI_PROJECT_DIR/.presync-cache
  cache:
    key: presync
    paths: [.presync-cache]
  script:
    - export HOME="$(mktemp -d)"
    - git config --global safe.directory "$CI_PROJECT_DIR"
    - printf '%s\n' .presync-cache 'presync.*' > "$HOME/ignored" && git config --global core.excludesFile "$HOME/ignored"
    - base="${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}"
    - git cat-file -e "$base^{commit}" 2>/dev/null || git fetch --quiet --depth=1 origin "$base"
    - presync plan --base="$base" --output=json > presync.json || [ -s presync.json ]
    - presync report presync.json --output=junit > presync.xml || true
    - if [ -n "$PRESYNC_FORGE_TOKEN" ]; then presync report presync.json --comment; fi
    - presync report presync.json
  artifacts:
    when: always
    paths: [presync.json]
    reports:
      junit: presync.xml
