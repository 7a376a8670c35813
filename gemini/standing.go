package gemini

import "slices"

// remember keeps what the exchange sends on subscribing up to date, so that a
// stream which joins later starts the same way as the first.
func (sub *subscription) remember(f frame) {
	switch next := f.value.(type) {
	case BookTicker:
		sub.standing = f.value
	case BalanceUpdate:
		earlier, _ := sub.standing.(BalanceUpdate)
		all := slices.Clone(earlier.Balances) // readers may hold the old slice
		for _, balance := range next.Balances {
			if i := slices.IndexFunc(all, func(b Balance) bool { return b.Asset == balance.Asset }); i >= 0 {
				all[i] = balance
			} else {
				all = append(all, balance)
			}
		}
		next.Balances = all
		sub.standing = next
	}
}
