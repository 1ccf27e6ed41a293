# Fix the tests, then report on it.
#   chimera workflow examples/workflow.yaml -w my-project --input verify="pytest -q"
name: fix-and-report
inputs:
  task: Make the failing tests pass.
  verify: python -m pytest -q
steps:
  - name: fix
    uses: solve
    with:
      task: ${{ inputs.task }}
      verify: ${{ inputs.verify }}

  - name: report
    uses: run
    with:
      prompt: |
        Write a three-line report for the team on this piece of work.
        Task: ${{ inputs.task }}
        Result: ${{ steps.fix.output }}
        Diff: ${{ steps.fix.data.diff }}
