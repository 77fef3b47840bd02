<?php

declare(strict_types=1);

namespace RustPool\Soak;

use PDO;
use RustPool\Testing\Account;

/** The tables that a `Teller` works on, and whether they agree with what it was told. */
final class Books
{
    public function __construct(private Account $account)
    {
        $accounts = numbers(Teller::ACCOUNTS, 'n + 1 id, 1000 balance');
        $this->query('CREATE TABLE accounts (id INT PRIMARY KEY, balance INT)');
        $this->query("INSERT INTO accounts $accounts");
        // No key, which would hide a transfer that is sent twice.
        $this->query('CREATE TABLE ledger (token VARCHAR(40), source INT, target INT, amount INT)');
        $this->query('CREATE TABLE visits (id SERIAL, token VARCHAR(40))');
    }

    public function query(string $sql): array
    {
        return $this->account->admin()->query($sql)->fetchAll(PDO::FETCH_NUM);
    }

    /** `$outcomes` are by token. */
    public function check(array $outcomes): void
    {
        $booked = array_column($this->query('SELECT token, COUNT(*) FROM ledger GROUP BY token'), 1, 0);
        $told = fn (string $outcome) => array_flip(array_keys($outcomes, $outcome));
        same(array_unique(array_values($booked)), [1], 'no transfer twice');
        same(array_diff_key($told('committed'), $booked), [], 'acknowledged but missing');
        same(array_intersect_key($told('abandoned'), $booked), [], 'abandoned but committed');
        same((int) $this->query('SELECT SUM(balance) FROM accounts')[0][0], 1000 * Teller::ACCOUNTS, 'total');
        $wrong = $this->query('SELECT id FROM accounts WHERE balance <> 1000
            + (SELECT COALESCE(SUM(amount * ((target = id) - (source = id))), 0) FROM ledger)');
        same($wrong, [], 'balances off the ledger');
    }
}
