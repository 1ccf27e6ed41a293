# Run the tests, and if they fail three times in a row, mend the code.
#   chimera cron add watchdog "0 * * * *" "chimera workflow examples/watchdog.yaml" --max-usd 0.50
name: repository-watchdog
inputs:
  tests: python -m pytest -q
steps:
  - name: test
    uses: shell
    repeat: 3
    until: success
    idempotent: true
    with:
      command: ${{ inputs.tests }}
      network: false

  - name: mend
    uses: solve
    when: prev_failed
    with:
      task: |
        The tests fail. Fix the code, not the tests. They printed:
        ${{ steps.test.output }}
      verify: ${{ inputs.tests }}
