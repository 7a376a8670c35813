package feed

import (
	"github.com/tickmux/tickmux/internal/feed/bars"
)

// publish hands the Sink whatever is ready, and acts on what the builder has found.
func (m *Market) publish() {
	for {
		built := m.builder.Take()
		m.send(&built)
		for _, symbol := range built.Misdated { // its holders ask again, and the look-up heals it
			if h := m.held[symbol]; h != nil {
				m.drop(h, Loss{Why: Refusal{Code: Unavailable, Reason: "its recording has bars in the future, which are being set aside"}})
			}
		}
		if len(built.Stalled) == 0 {
			return
		}
		m.leaveStalled(built.Stalled)
	}
}

// send publishes one batch for each account that has fed anything. The promises
// go with the last, since they hold only once all are out.
func (m *Market) send(built *bars.Output) {
	m.latest.note(built.Entries)
	m.sortByFeeder(built)

	last := m.accounts[0]
	for _, a := range m.accounts {
		if !a.batch.isEmpty() {
			last = a
		}
	}
	last.batch.Through = built.Through
	last.batch.Progress = built.Progress
	for _, a := range m.accounts {
		if !a.batch.isEmpty() {
			a.batch.Venue = a.traits.Name
			m.sink.Publish(&a.batch)
			a.batch.Reset()
		}
		a.batch.Through = 0
	}
}

// sortByFeeder gives each entry and mark to the batch of the account that feeds its symbol.
func (m *Market) sortByFeeder(built *bars.Output) {
	if len(m.accounts) == 1 {
		m.accounts[0].batch.Entries = built.Entries
		m.accounts[0].batch.Marks = built.Marks
		return
	}
	var b *Batch
	for i := range built.Entries {
		e := &built.Entries[i]
		if i == 0 || e.Symbol != built.Entries[i-1].Symbol {
			b = &m.accounts[m.builder.StreamOf(e.Symbol)].batch
		}
		b.Entries = append(b.Entries, *e)
	}
	for i := range built.Marks {
		b = &m.accounts[m.builder.StreamOf(built.Marks[i].Symbol)].batch
		b.Marks = append(b.Marks, built.Marks[i])
	}
}

func (b *Batch) isEmpty() bool {
	messages := len(b.Entries) + len(b.Marks) + len(b.Quotes) + len(b.Trades) + len(b.Books)
	return messages == 0 && b.Progress.Horizon == 0 && len(b.Progress.Ahead) == 0
}
