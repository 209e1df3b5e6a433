package plan

// Deprecated: use Candidate.
type Stake = Candidate

// Deprecated: use ValidateEntry.
func CheckEntry(source SourceKind, entry Entry) error { return ValidateEntry(source, entry) }

// Deprecated: use ValidateKey.
func CheckKey(source SourceKind, key Key) error { return ValidateKey(source, key) }
