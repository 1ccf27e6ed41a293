# Sum up a repository's last day in brief.md.
#   chimera cron add brief "0 8 * * 1-5" "chimera workflow examples/morning-brief.yaml"
# Add --deliver telegram:12345 to get it in a chat.
name: morning-brief
inputs:
  since: 24 hours ago
steps:
  - name: commits
    uses: shell
    idempotent: true
    with:
      command: git log --since=${{ inputs.since }} --format='%h %an %s' | head -200

  - name: notes
    uses: shell
    idempotent: true
    with:
      command: git grep -nIwE 'TODO|FIXME' -- ':!brief.md' | head -50

  - name: write
    uses: run
    with:
      prompt: |
        Write my morning brief in at most ten lines: what changed, then what to do first.
        Commits: ${{ steps.commits.output }}
        Open notes: ${{ steps.notes.output }}

  - name: save
    uses: shell
    when: prev_succeeded
    idempotent: true
    with:
      command: printf '%s\n' ${{ steps.write.output }} | tee brief.md
