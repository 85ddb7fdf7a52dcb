# Reviews each pull request and comments on it. Copy it to .github/workflows, set the secret ANTHROPIC_API_KEY, and
# set the variable BINGO_ARCHIVE to the URL of a release's archive for x86-64.
name: Review

on: pull_request

permissions:
  contents: read
  pull-requests: write

jobs:
  review:
    # A fork's run gets no secrets.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2
          persist-credentials: false
      - name: Install bingo
        shell: bash
        env:
          ARCHIVE: ${{ vars.BINGO_ARCHIVE }}
        run: curl --fail --silent --show-error --location "$ARCHIVE" | tar -xz --strip-components 1 -C "$RUNNER_TEMP"
      # The pull request's words reach bingo only on stdin, and its files cannot configure it. The model can only read.
      - name: Review
        shell: bash
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          TITLE: ${{ github.event.pull_request.title }}
          BODY: ${{ github.event.pull_request.body }}
        run: |
          { printf '%s\n\n' "$TITLE" "$BODY"; git diff HEAD^1 HEAD; } |
            "$RUNNER_TEMP/bin/bingo" --print "Review this pull request. Report only real bugs." \
              --stdin wait --bare --tools Read,Glob,Grep --max-turns 30 --timeout 600 > "$RUNNER_TEMP/review.md"
      - name: Comment
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/review.md"
