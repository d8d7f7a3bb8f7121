package engine

import "context"

// slowWeight makes one slow step outweigh any likely chain of quick ones.
const slowWeight = 100

// Urgency weighs the longest chain of steps that starts at the running one. Where steps must queue,
// serving the more urgent first shortens the whole run.
func Urgency(ctx context.Context) int { return current(ctx).task.urgency }

// weigh sets the urgency of tasks that were added together. Steps found by reading are as urgent as their parent.
func weigh(added []*task, parent *task) {
	for _, t := range added {
		if parent != nil {
			t.urgency = parent.urgency
		} else {
			t.weigh()
		}
	}
}

func (t *task) weigh() int {
	if t.urgency > 0 {
		return t.urgency
	}
	own := 1
	if t.node.Slow {
		own = slowWeight
	}
	t.urgency = own
	for _, waiter := range t.waiters {
		t.urgency = max(t.urgency, own+waiter.weigh())
	}
	return t.urgency
}
