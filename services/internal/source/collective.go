package source

import "iter"

// Collective is a Provider whose answer for one Node may depend on the others, which it learns of as they are evaluated.
type Collective interface {
	// EvaluateAmong takes the place of Evaluate for a Peek, which can rely on no earlier call. others yields
	// every other Node, with what the providers before this one have found. That is costly, so read it only if need be.
	EvaluateAmong(subject Subject, findings *Findings, others iter.Seq2[Subject, *Findings])
}
