package admit

// A Node is a value's place in a List. Embedding it in the value makes joining
// a list free of allocation, which container/list is not.
type Node[T any] struct {
	Value      T
	prev, next *Node[T]
	list       *List[T]
}

// Next returns the node after n, or nil.
func (n *Node[T]) Next() *Node[T] { return n.next }

// Linked reports whether n is in a list.
func (n *Node[T]) Linked() bool { return n.list != nil }

// Unlink takes n out of its list, if it is in one.
func (n *Node[T]) Unlink() {
	l := n.list
	if l == nil {
		return
	}
	if n.prev != nil {
		n.prev.next = n.next
	} else {
		l.front = n.next
	}
	if n.next != nil {
		n.next.prev = n.prev
	} else {
		l.back = n.prev
	}
	n.prev, n.next, n.list = nil, nil, nil
	l.len--
}

// A List is a doubly linked list. The zero value is empty.
type List[T any] struct {
	front, back *Node[T]
	len         int
}

// Len returns the number of nodes.
func (l *List[T]) Len() int { return l.len }

// Front returns the first node, or nil.
func (l *List[T]) Front() *Node[T] { return l.front }

// PushBack moves n to the end of l, from whichever list it is in.
func (l *List[T]) PushBack(n *Node[T]) {
	n.Unlink()
	n.prev, n.list = l.back, l
	if l.back != nil {
		l.back.next = n
	} else {
		l.front = n
	}
	l.back = n
	l.len++
}
