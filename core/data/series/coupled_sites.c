// Generated series of sites on a ring, each of which follows its neighbour with a lag:
//
//     x[t, s] = persistence * x[t - 1, s] + coupling * x[t - lag, s - 1] + noise
//
// Up to `lag` steps ahead, no forecast can do better than the noise and what persists of it.
#include "core/base/random.h"
#include "core/data/series/windows.h"

typedef struct {
    int num_sites, lag;
    int64_t length, seed;
    double persistence, coupling;
    WindowFields windows;
} CoupledSites;

static const Field fields[] = {
    FIELD_INT(CoupledSites, num_sites, 6, "sites on the ring", .min = 2, .max = 10000),
    FIELD_INT(CoupledSites, length, 20000, "steps in all", .min = 2, .max = 100000000),
    FIELD_INT(CoupledSites, lag, 4, "the steps that a value takes to reach the next site", .min = 1,
              .max = 10000),
    FIELD_FLOAT(CoupledSites, persistence, 0.3, "the share of a site's own last value"),
    FIELD_FLOAT(CoupledSites, coupling, 0.6, "the share of its neighbour's value"),
    FIELD_INT(CoupledSites, seed, 0, "chooses the noise, which is standard normal", .min = 0),
    FIELD_INCLUDE(CoupledSites, windows, series_window_fields),
    {0},
};

static bool check(const Instance *instance, Error *error) {
    const CoupledSites *config = instance->self;
    return fabs(config->persistence) + fabs(config->coupling) < 1 ||
           instance_fail(instance, "coupling", error,
                         "and persistence must add up to less than 1 in size, or the series grow");
}

static bool open_sites(Dataset *dataset, Error *error) {
    static const char *columns[] = {"value"};
    const CoupledSites *config = dataset->instance->self;
    int64_t sites = config->num_sites;
    SeriesLayout layout = {"time", NULL, "site", .columns = {columns, 1}, 1, .step = 1};
    for (int site = 0; site < sites; site++)
        PUSH(dataset->arena, &layout.sites, str_format(dataset->arena, "%d", site));
    Moments *data =
        moments_new(dataset->arena, (Moments){"coupled_sites", layout}, config->length, error);
    if (!data) return false;
    uint64_t key = random_derive((uint64_t)config->seed, str_hash("coupled_sites"));
    for (int64_t t = 0; t < data->count; t++) {
        data->moments[t] = (SeriesMoment){(double)t, .follows = t > 0, .is_whole = true};
        for (int64_t site = 0; site < sites; site++) {
            double value = random_normal(key, (uint64_t)(t * sites + site));
            if (t >= 1) value += config->persistence * data->values[(t - 1) * sites + site];
            if (t >= config->lag)
                value += config->coupling *
                         data->values[(t - config->lag) * sites + (site + sites - 1) % sites];
            data->values[t * sites + site] = (float)value;
        }
    }
    return series_cut_windows(dataset, &config->windows, data, error);
}

const DatasetType coupled_sites_dataset = {
    COMPONENT("coupled_sites", CoupledSites, fields,
              "generated series of sites that follow their neighbours with a lag", .check = check),
    .val_fraction = 0.1,
    .open = open_sites,
    .is_table = true,
};
