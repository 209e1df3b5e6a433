package budget

// Deprecated: use Yield.
func (l *Ledger) GiveWay(node string) { l.Yield(node) }
