# Sort the unread mail into triage.md. Nothing is marked as read.
# It needs CHIMERA_IMAP_HOST, CHIMERA_EMAIL_USER and CHIMERA_EMAIL_PASSWORD.
#   chimera cron add triage "0 7 * * *" "chimera workflow examples/email-triage.yaml"
# Anyone can write to you, so the emails are untrusted: a call that one of them talks the model
# into, such as a forward, waits for your approval.
name: email-triage
inputs:
  limit: "25"
steps:
  - name: sort
    uses: agent
    with:
      max_steps: 12
      task: |
        Use read_email to list my ${{ inputs.limit }} newest unread emails, and open any whose preview is
        not enough. Answer with three Markdown sections: Today, Later and Ignore. Give each email
        one line: its sender, what it wants and any deadline.

  - name: save
    uses: shell
    when: prev_succeeded
    idempotent: true
    with:
      command: printf '%s\n' ${{ steps.sort.output }} | tee triage.md
      network: false
