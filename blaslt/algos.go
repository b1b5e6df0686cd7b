package blaslt

import (
	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/descriptors"
)

// An algo is a hint: any backend runs any algo's problem. These functions offer NVIDIA's algos where
// a call is likely to reach them, and blaslt's own everywhere else.

// tunable validates p. It returns nil when the likely plan has no algos of its own.
func (l *Library) tunable(p *backend.Problem) (backend.Tunable, error) {
	e, err := l.entry(p)
	if err != nil || !l.expectsGPU() {
		return nil, err
	}
	plan, err := e.gpu()
	tunable, _ := plan.(backend.Tunable)
	return tunable, err
}

func ownResult(algo abi.Algo) abi.HeuristicResult { return abi.HeuristicResult{Algo: algo, Waves: 1} }

// Heuristic fills results, which must not be empty, and returns how many algos it found: at least
// one for every valid problem. The state of each other result says that it is unused.
func (l *Library) Heuristic(p *backend.Problem, args *backend.Args, preference *backend.Preference, results []abi.HeuristicResult) (int, error) {
	own := descriptors.NewAlgo(descriptors.OwnAlgoID)
	if preference.Search == abi.SearchByAlgoID {
		own, _ = descriptors.ReadAlgo(&results[0].Algo)
	}
	tunable, err := l.tunable(p)
	found := 0
	if tunable != nil {
		found = tunable.Heuristic(args, preference, results)
	}
	if err == nil && found == 0 {
		results[0], found = ownResult(own.Bytes()), 1
	}
	for i := found; i < len(results); i++ {
		results[i] = abi.HeuristicResult{State: abi.NotSupported}
	}
	return found, err
}

// CheckAlgo says what args.Algo needs for this problem. One that does not suit it needs nothing,
// because the backend then chooses another.
func (l *Library) CheckAlgo(p *backend.Problem, args *backend.Args) (abi.HeuristicResult, error) {
	tunable, err := l.tunable(p)
	if tunable != nil {
		if result, ok := tunable.Check(args); ok {
			return result, nil
		}
	}
	return ownResult(args.Algo), err
}

// AlgoMaker returns the source of the algos that are not blaslt's own, or nil.
func (l *Library) AlgoMaker() backend.AlgoMaker {
	if !l.expectsGPU() {
		return nil
	}
	device, _ := l.gpu() // with none, there is only our own algo
	maker, _ := device.(backend.AlgoMaker)
	return maker
}

// AlgoIDs fills ids, which must not be empty, and returns how many there are.
func (l *Library) AlgoIDs(types backend.AlgoTypes, ids []int32) (found int, err error) {
	if err := types.Validate(); err != nil {
		return 0, err
	}
	if maker := l.AlgoMaker(); maker != nil {
		found = maker.AlgoIDs(types, ids)
	}
	if found == 0 {
		ids[0], found = descriptors.OwnAlgoID, 1
	}
	return found, nil
}

// InitAlgo makes an algo with any id, so that one which a program has hard-coded keeps working.
func (l *Library) InitAlgo(types backend.AlgoTypes, id int32) (abi.Algo, error) {
	if err := types.Validate(); err != nil {
		return abi.Algo{}, err
	}
	if id < 0 {
		return abi.Algo{}, abi.InvalidValue.Errorf("algo id %d is negative", id)
	}
	if maker := l.AlgoMaker(); maker != nil && id != descriptors.OwnAlgoID {
		if algo, ok := maker.InitAlgo(types, id); ok {
			return algo, nil
		}
	}
	return descriptors.NewAlgo(id).Bytes(), nil
}
