package bench

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/blaslt/blaslt/backend"
)

// Status says how a contestant did on a problem.
type Status string

// The statuses.
const (
	OK      Status = "ok"
	Refused Status = "refused" // it does not support the problem
	Failed  Status = "failed"
	Wrong   Status = "wrong"
)

// A Result is one contestant's on one problem. The figures are 0 unless the status is OK.
type Result struct {
	Problem string  `json:"problem"`
	Group   string  `json:"group,omitzero"`
	Backend string  `json:"backend"`
	Route   string  `json:"route"`
	Status  Status  `json:"status"`
	Seconds float64 `json:"seconds,omitzero"` // of one call: the median over the rounds
	GFLOPS  float64 `json:"gflops,omitzero"`
	Ratio   float64 `json:"ratio,omitzero"` // the baseline's time over this one's
	Reason  string  `json:"reason,omitzero"`

	turns []float64 // the seconds in each round, when ratios are paired
}

// A Summary is one contestant's ratios, over the problems that both it and the baseline got right.
type Summary struct {
	Backend        string  `json:"backend"`
	Problems       int     `json:"problems"`
	GeometricMean  float64 `json:"geometric_mean"`
	Minimum        float64 `json:"minimum"`
	MinimumProblem string  `json:"minimum_problem"`
}

// A Report is a whole run. Version rises when a field goes or changes its meaning.
type Report struct {
	Version    int       `json:"version"`
	Hardware   []string  `json:"hardware"`
	Conditions []string  `json:"conditions,omitzero"`
	Baseline   string    `json:"baseline,omitzero"`
	Results    []Result  `json:"results"`
	Summary    []Summary `json:"summary,omitzero"`
}

const reportVersion = 1

// ReadReport opens what WriteJSON wrote, in this release or an earlier one.
func ReadReport(file io.Reader) (*Report, error) {
	r := new(Report)
	if err := json.NewDecoder(asUTF8(file)).Decode(r); err != nil {
		return nil, fmt.Errorf("it is not a report in JSON: %w", err)
	}
	if r.Version != reportVersion {
		return nil, fmt.Errorf("it is a report of version %d, and this release opens version %d", r.Version, reportVersion)
	}
	return r, nil
}

// NewReport starts a report. With several contestants, the last is the baseline.
func NewReport(contestants []*Contestant) *Report {
	r := &Report{Version: reportVersion}
	for _, c := range contestants {
		for _, line := range c.Hardware {
			if !slices.Contains(r.Hardware, line) {
				r.Hardware = append(r.Hardware, line)
			}
		}
	}
	if len(contestants) > 1 {
		r.Baseline = contestants[len(contestants)-1].Name
	}
	return r
}

// Add enters the results of one problem, in the order of the contestants.
func (r *Report) Add(group string, results []Result) {
	baseline := results[len(results)-1]
	for _, result := range results {
		if result.Group = group; r.Baseline != "" && result.Seconds > 0 && baseline.Seconds > 0 {
			result.Ratio = ratio(baseline, result)
			if result.Backend != r.Baseline {
				r.summaryOf(result.Backend).include(result)
			}
		}
		r.Results = append(r.Results, result)
	}
}

func ratio(baseline, result Result) float64 {
	if result.turns == nil || baseline.turns == nil {
		return baseline.Seconds / result.Seconds
	}
	ratios := make([]float64, len(result.turns))
	for round, seconds := range result.turns {
		ratios[round] = baseline.turns[round] / seconds
	}
	return median(ratios)
}

func (r *Report) summaryOf(name string) *Summary {
	i := slices.IndexFunc(r.Summary, func(s Summary) bool { return s.Backend == name })
	if i < 0 {
		i, r.Summary = len(r.Summary), append(r.Summary, Summary{Backend: name})
	}
	return &r.Summary[i]
}

func (s *Summary) include(result Result) {
	if s.Problems++; s.Problems == 1 {
		s.GeometricMean, s.Minimum = 1, math.Inf(1)
	}
	s.GeometricMean *= math.Pow(result.Ratio/s.GeometricMean, 1/float64(s.Problems))
	if result.Ratio < s.Minimum {
		s.Minimum, s.MinimumProblem = result.Ratio, result.Problem
	}
}

// operations counts real multiplications and additions. A transform has no product, and so none.
func operations(p *backend.Problem) float64 {
	count := 2 * float64(p.M()) * float64(p.N()) * float64(p.K()) * float64(p.Batch)
	if p.A.Type.IsComplex() {
		count *= 4
	}
	return count
}
