#include "gen/estimate/network.h"
#include "unit.h"

enum { NNODES = 400, MAX_NEDGES = 10 * NNODES };

static double magnitude(double value)
{
    return value < 0 ? -value : value;
}

/* Of currents from 0 to 1, the largest that is left over after so many solutions. */
static double largest_residual(size_t nedges, uint32_t reach, int nsolutions)
{
    static struct pk_network_edge edges[MAX_NEDGES];
    static double weights[MAX_NEDGES];
    for (uint32_t i = 0; i < nedges; i++) {
        uint32_t from = i % NNODES;
        uint32_t to = i < NNODES ? 0 : (from + (uint32_t)(random_word() % reach)) % NNODES;
        edges[i] = (struct pk_network_edge){.from = from, .to = to};
        weights[i] = 1 + (double)(random_word() % 1000);
    }
    struct pk_network network = {0};
    assert_true(pk_plan_network(&network, NNODES, edges, nedges));
    double left[NNODES];
    for (size_t i = 0; i < NNODES; i++)
        left[i] = (double)(random_word() % 100) / 100;
    for (int solution = 0; solution < nsolutions; solution++) {
        double *conductances = calloc(network.nedges, sizeof *conductances);
        assert_non_null(conductances);
        for (size_t i = 0; i < nedges; i++)
            conductances[edges[i].number] += weights[i];
        double potentials[NNODES];
        memcpy(potentials, left, sizeof left);
        pk_solve_network(&network, conductances, potentials);
        for (size_t i = 0; i < nedges; i++) {
            double current = weights[i] * (potentials[edges[i].from] - potentials[edges[i].to]);
            left[edges[i].from] -= current;
            left[edges[i].to] += current;
        }
        free(conductances);
    }
    free(network.steps.items);
    double largest = 0;
    for (size_t i = 1; i < NNODES; i++)
        largest = PK_MAX(largest, magnitude(left[i]));
    return largest;
}

TEST(a_sparse_network_is_solved_at_once)
{
    assert_true(largest_residual((size_t)3 * NNODES, 6, 1) < 1e-9);
}

TEST(a_dense_network_is_solved_by_degrees)
{
    assert_true(largest_residual(MAX_NEDGES, NNODES, 1) > 1e-3);
    assert_true(largest_residual(MAX_NEDGES, NNODES, 300) < 1e-3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sparse_network_is_solved_at_once),
        cmocka_unit_test(a_dense_network_is_solved_by_degrees),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
