package plan

// SourceKind is the family that a source belongs to.
type SourceKind string

// The kinds of source.
const (
	Machine  SourceKind = "machine"
	Rule     SourceKind = "rule"
	NodeGate SourceKind = "gate"
	Sender   SourceKind = "sender"
	// Operator is the source of the changes that overrides make.
	Operator SourceKind = "override"
)

// Traits are all that plans, budgets and pauses know about a kind of source.
// The zero value is safe: ranked by priority, within budgets, sealed in full and denied every reserved key.
type Traits struct {
	kind SourceKind

	// Unbudgeted kinds spend no budget.
	Unbudgeted bool
	// PauseHoldsGates keeps a Node's gates shut while its source of this kind is paused, or damped for being in a loop.
	PauseHoldsGates bool
	// Streaming kinds may never stop changing, so nothing waits for their bulk changes to end.
	Streaming bool

	// ranksFirst wins a conflict whatever the priorities. losesTies loses one between equal priorities.
	ranksFirst, losesTies bool
	// defaultFence, unless zero, replaces "unlimited".
	defaultFence Limit
	// external kinds speak for outside programs. Each owner gets a bounded share of the
	// record and of the notes, and cannot keep gates shut by asking for too much.
	external bool
	// keepsUntilLifted keeps a taint that the source has let go of in the record, and so in its budget.
	keepsUntilLifted bool
	// initializes means that once-only entries are due until a source of this kind is recorded.
	initializes bool

	// OnePerNode leaves the source's name out of the seal, so no decision may rest on it.
	OnePerNode bool
	// unsealed keys hold an object's name, which the seal leaves out too. They must be reserved.
	unsealed []Key

	// reserved keys are refused to other kinds as being for reservedFor, unless those have usesReserved.
	reserved     []Key
	reservedFor  string
	usesReserved bool
	// upstream is the controller that the kind stands in for. Its own bookkeeping keys are refused to every kind.
	upstream keyOwner
	// exempt wants are valid though their keys are not.
	exempt []Want
	// uninitializedTaint is on a Node that runs no workload yet. It is lifted, and never added.
	uninitializedTaint string
}

// keyOwner has the keys of a domain that end in suffix.
type keyOwner struct{ name, domain, suffix string }

// Names that Cluster API defines.
const (
	UninitializedTaint    = "node.cluster.x-k8s.io/uninitialized"
	OutdatedRevisionTaint = "node.cluster.x-k8s.io/outdated-revision"
)

// TaintsInitialized tells Cluster API's controller that the Node has had its OnInitialization taints.
var TaintsInitialized = Want{Entry: Entry{Key: AnnotationKey("cluster.x-k8s.io/taints-from-machine")}, Mode: Once}

var traitsTable = []Traits{
	{kind: Rule},
	{kind: Sender, losesTies: true, external: true, Streaming: true, defaultFence: Limit{Count: 50, Percent: true}},
	{kind: NodeGate, keepsUntilLifted: true},
	{kind: Operator, usesReserved: true},
	{
		kind: Machine, ranksFirst: true, Unbudgeted: true, PauseHoldsGates: true, initializes: true, OnePerNode: true,
		unsealed: []Key{AnnotationKey("cluster.x-k8s.io/machine"), AnnotationKey("cluster.x-k8s.io/owner-name")},
		reserved: []Key{
			TaintKey(UninitializedTaint, ""), TaintKey(OutdatedRevisionTaint, ""),
			AnnotationKey("cluster.x-k8s.io/cluster-name"), AnnotationKey("cluster.x-k8s.io/cluster-namespace"),
			AnnotationKey("cluster.x-k8s.io/machine"),
			AnnotationKey("cluster.x-k8s.io/owner-kind"), AnnotationKey("cluster.x-k8s.io/owner-name"),
		},
		reservedFor: "Machines", upstream: keyOwner{"Cluster API", "cluster.x-k8s.io", "-from-machine"},
		exempt: []Want{TaintsInitialized}, uninitializedTaint: UninitializedTaint,
	},
}

var defaultTraits Traits

// Traits returns the kind's row, which callers must not change, or the defaults if it has none.
func (k SourceKind) Traits() *Traits {
	for i := range traitsTable {
		if traitsTable[i].kind == k {
			return &traitsTable[i]
		}
	}
	return &defaultTraits
}

// findTraits returns the first row that matches, or nil.
func findTraits(matches func(*Traits) bool) *Traits {
	for i := range traitsTable {
		if matches(&traitsTable[i]) {
			return &traitsTable[i]
		}
	}
	return nil
}

// IsUninitializedTaint reports whether a kind of source marks Nodes that run no workload yet with this taint key.
func IsUninitializedTaint(name string) bool {
	return name != "" && findTraits(func(t *Traits) bool { return t.uninitializedTaint == name }) != nil
}
