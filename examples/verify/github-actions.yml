# Judges each pull request against the commit that it started from. No model or key is needed.
# Copy it to .github/workflows/, and set the repository variable CHIMERA_GIT_URL to your
# copy of Chimera. Do not install it by name: that name belongs to another project.
name: verdict
on: pull_request
permissions:
  contents: read
jobs:
  verify:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The base commit must be in the clone.
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install Chimera, and what the check needs
        run: |
          pipx install "git+$CHIMERA_GIT_URL"
          pip install pytest
        env:
          CHIMERA_GIT_URL: ${{ vars.CHIMERA_GIT_URL }}
      - name: Judge the change
        run: chimera verify --base "$BASE" --verify "$CHECK" --task "$TITLE"
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
          TITLE: ${{ github.event.pull_request.title }}
          CHECK: python -m pytest -q
